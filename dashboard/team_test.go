package dashboard

import (
	"slices"
	"testing"

	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestTheTeamViewShowsMessagesOpensAndStopsAChild(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	r := newRig(site, byPrompt(map[string]scripted.Script{
		"LEAD": scripted.Steps(
			scripted.Use("plan", `{"steps":[{"text":"Delegate it","state":"doing"},{"text":"Report"}]}`),
			scripted.Use("task", `{"agent":"kamaji","prompt":"CHILD work"}`), scripted.Say("Over.")),
		"CHILD": scripted.Steps(shell("echo $((6*7))x; " + waitFor(site, "never"))),
	})).prompt("@hayao LEAD")
	r.see("0 of 2 done · Delegate it")
	r.press("F3")
	r.see("2 agents", "Hayao", "└", "CHILD work", "shell_execute echo", "▶ Delegate it", "○ Report")
	r.press("↓")
	r.see("42x")
	r.press("m")
	r.send("from the team view")
	r.see("┃ from the team view")
	r.press("Enter")
	r.see("›  Kamaji", "Esc back")
	r.send("from its own page")
	r.see("┃ from its own page")
	r.press("F3", "x")
	r.see("cancelled")
	r.press("Esc", "Esc")
	r.see("Over.")
	equal(t, "the lead's messages", prompts(slices.DeleteFunc(r.recorded(), r.ofChild())), []string{"@hayao LEAD"})
}

func TestATeamWorksToItsCheck(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	site.Flags["check"] = []string{"echo checked-$((6*7))"}
	r := newRig(site, play(scripted.Say("All done."))).start(Options{})
	r.send("/team ship it")
	r.see("Team", "Hayao", "checked-42")
}
