package dashboard

import (
	"testing"

	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestEachConversationKeepsItsTurnAndDraft(t *testing.T) {
	site := kamajitest.NewSite(t)
	r := newRig(site, byPrompt(map[string]scripted.Script{
		"slowly":  scripted.Steps(shell(waitFor(site, "go")), scripted.Say("Slow one done.")),
		"quickly": scripted.Steps(scripted.Say("Quick one done.")),
	})).prompt("slowly")
	r.see("until")
	r.write("first draft")
	r.press("Ctrl+N")
	r.gone("first draft")
	r.send("quickly")
	r.see("Quick one done.")
	r.write("second draft")
	site.Put("go", "")

	r.press("Ctrl+R")
	r.write("slowly")
	r.see("▶ slowly")
	r.press("Enter")
	r.see("Slow one done.", "❯ first draft")
	r.press("Ctrl+R")
	r.write("quickly")
	r.see("▶ quickly")
	r.press("Enter")
	r.see("Quick one done.", "❯ second draft")
}
