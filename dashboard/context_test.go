package dashboard

import (
	"testing"

	"github.com/kamaji/kamaji/models/scripted"
)

func TestContextShowsWhatFillsTheWindow(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Heard."))
	r.send("/context")
	r.see("No model has worked")
	r.press("Esc")
	r.send("go")
	r.idle(1)
	r.send("/context")
	r.see("of 200,000 tokens")
	r.see("Tool list")
}
