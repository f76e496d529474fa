package dashboard

import (
	"testing"

	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcptest"
)

func TestServersAreListedCheckedAndStopped(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	mcptest.Configure(t, site.Home, map[string]mcpconfig.Entry{"small": mcptest.Entry(t)})
	r := newRig(site, play(scripted.Say("Done."))).start(Options{})
	r.press("Ctrl+M")
	r.see("▶ ○ small", "stopped")
	r.press("Ctrl+E")
	r.see("tools · stopped")
	r.press("Enter")
	r.see("mcp__small__shout")
	r.Tool("mcp__small__shout", `{"text":"hi"}`)
	r.press("F2")
	r.see("▶ ● small", "1 request", "Ctrl+X stop")
	r.press("Ctrl+X")
	r.see("tools · stopped")
}

func TestAServersCallIsAskedWithItsWholeInput(t *testing.T) {
	t.Parallel()
	site := asking(t)
	mcptest.Configure(t, site.Home, map[string]mcpconfig.Entry{"small": mcptest.Entry(t)})
	r := newRig(site, play(scripted.Use("mcp__small__shout", `{"text":"a[red]b"}`), scripted.Say("Over."))).prompt("go")
	r.see(`"text": "a[red]b"`, "in another program")
	r.answer(permissionTitle, "a")
	r.see("Over.")
}
