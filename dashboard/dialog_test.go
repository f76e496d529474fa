package dashboard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gdamore/tcell/v2"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

const permissionTitle = "Permission Required"

func TestEachKeyGivesItsAnswer(t *testing.T) {
	t.Parallel()
	for keys, want := range map[string]events.Decision{
		"a": events.Allow, "A": events.Allow, "Enter": events.Allow, "l h Enter": events.Allow,
		"s": events.AllowSession, "Tab Enter": events.AllowSession,
		"D": events.Deny, "Esc": events.Deny, "→ → Enter": events.Deny,
	} {
		t.Run(keys, func(t *testing.T) {
			t.Parallel()
			r := newRig(asking(t), play(shell("touch 'a[red]b'"), scripted.Say("Over."))).prompt("go")
			r.see("$ touch 'a[red]b'", "Session and Always allow any `touch` command", "with no sandbox")
			r.answer(permissionTitle, strings.Fields(keys)...)
			r.see("Over.")
			decided := kamajitest.Of[events.PermissionDecided](r.recorded())[0]
			equal(t, "the decision", decided.Decision, want)
			equal(t, "the decider", decided.By, events.ByUser)
			equal(t, "the file", r.Has("a[red]b"), want != events.Deny)
		})
	}
}

func TestAlwaysStoresTheRuleInASecondStep(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(shell("touch made"), scripted.Say("Over."))).prompt("go")
	r.answer(permissionTitle, "w")
	r.see("Always allow any `touch` command", "In every workspace")
	r.press("1")
	r.idle(1)
	_, outcome := r.Run("a new session is not asked")
	equal(t, "the answer", outcome.Answer, "Over.")
}

func TestKeysOnTheirWayGoToTheDraftAndNotTheDialog(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(shell("touch made"), scripted.Say("Over."))).start(Options{})
	early := []*tcell.EventKey{key("a"), key("s"), key("Esc"), key("d")}
	r.send("go")
	r.answer(permissionTitle)
	for _, event := range early {
		r.post(event)
	}
	r.see("❯ asd", permissionTitle)
	// A letter that is no answer shows that the user is still typing.
	for _, event := range []*tcell.EventKey{key("t"), key("a")} {
		r.post(event)
	}
	r.paste("sad")
	r.see("❯ asdtasad", permissionTitle)
	equal(t, "decisions", len(kamajitest.Of[events.PermissionDecided](r.recorded())), 0)
}

// drafting opens a dialog for a call while the user has a draft.
func drafting(t *testing.T, draft string, asks events.ModelReplied) *rig {
	site := asking(t)
	site.Flags["allow"] = []string{"shell(=" + waitFor(site, "go") + ")"}
	r := newRig(site, play(shell(waitFor(site, "go")), asks, scripted.Say("Over."))).prompt("go")
	r.write(draft)
	r.see("❯ " + draft)
	r.Site.Put("go", "")
	r.see("Tab comes here")
	return r
}

func TestKeysGoToADraftUntilTheUserMovesToTheDialog(t *testing.T) {
	t.Parallel()
	r := drafting(t, "wait, do not", shell("touch made"))
	r.write(" a")
	r.paste("lter")
	r.see("❯ wait, do not alter", permissionTitle)
	r.press("Tab", "Enter", "d")
	r.see("Over.", "❯ wait, do not alter")
	equal(t, "the file", r.Has("made"), false)
}

func TestEnterSendsADraftAndAnswersNothing(t *testing.T) {
	t.Parallel()
	for shown, asks := range map[string]events.ModelReplied{
		permissionTitle: shell("touch made"), "│ Which?": scripted.Use("question", `{"question":"Which?","options":["SQLite","Postgres"]}`),
	} {
		r := drafting(t, "one more thing", asks)
		r.press("Enter")
		r.gone("your draft")
		r.answer(shown, "Enter", "Esc")
		r.idle(1)
		equal(t, "the messages", prompts(r.recorded()), []string{"go", "one more thing"})
		if result := kamajitest.Of[events.ToolFinished](r.recorded())[1]; r.Has("made") || strings.Contains(result.Output, "SQLite") {
			t.Errorf("Enter answered: %s", result.Output)
		}
	}
}

func TestALetterThatMoreTypingFollowsIsTyping(t *testing.T) {
	t.Parallel()
	for _, word := range []string{"alter", "stop", "wait", "a b"} {
		r := newRig(asking(t), play(shell("touch made"))).prompt("go")
		r.answer(permissionTitle)
		r.write(word)
		r.see("❯ "+word, "Tab comes here")
		equal(t, "decisions", len(kamajitest.Of[events.PermissionDecided](r.recorded())), 0)
	}
}

func TestADestructiveCommandCannotBeGranted(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(shell("git reset --hard"))).prompt("go")
	r.see("one call at a time")
	equal(t, "offers the session", strings.Contains(r.text(), "Allow for Session"), false)
}

func TestTheStatusBarShowsTheProfileInForce(t *testing.T) {
	t.Parallel()
	r := drafting(t, "/profile unrestricted", shell("touch made"))
	r.press("Enter")
	r.see(" ask · unrestricted from the next turn", permissionTitle)
	r.send("/profile read-only")
	r.see("Over.", "the profile is now read-only", " read-only · ")
	equal(t, "the file", r.Has("made"), false)
}

func TestATurnCanBeInterruptedFromItsDialog(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(shell("touch made"))).prompt("go")
	r.answer(permissionTitle, "Ctrl+X")
	r.gone(permissionTitle)
	r.see("· interrupted")
	equal(t, "the file", r.Has("made"), false)
}

func TestADenialCanSayWhy(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(shell("touch made"), scripted.Say("Over."))).prompt("go")
	r.answer(permissionTitle, "r")
	r.see("Why not")
	r.send("ask Sam first")
	r.see("Over.", "denied")
	if result := kamajitest.Of[events.ToolFinished](r.recorded())[0]; !strings.Contains(result.Output, "ask Sam first") {
		t.Errorf("the model was told %q", result.Output)
	}
}

func TestAChildsEditIsAskedWithItsDiffOnASmallScreen(t *testing.T) {
	t.Parallel()
	site := asking(t)
	site.Put("f", "1\n2\n3\nbefore\n5\n6\n7\n")
	r := newRig(site, byPrompt(map[string]scripted.Script{
		"LEAD": scripted.Steps(scripted.Use("task", `{"agent":"kamaji","prompt":"CHILD"}`), scripted.Say("Over.")),
		"CHILD": scripted.Steps(scripted.Use("replace_in_file", `{"path":"f","oldText":"before","newText":"after\u202e"}`),
			scripted.Say("Did.")),
	}))
	r.SetSize(80, 24)
	r.prompt("@hayao LEAD").see("Kamaji, for Hayao, wants to use replace_in_file", "4 - before", `4 + after\u202e`)
	r.answer(permissionTitle, "f")
	r.see("1   1", "7   7")
	r.press("a")
	r.see("Over.", "✓ task", "│ 4 - before")
	equal(t, "the file", r.Site.Get("f"), "1\n2\n3\nafter\u202e\n5\n6\n7\n")
}

func TestTheDialogTakesItsShareOfTheScreen(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(shell("touch made"))).prompt("go")
	r.see(permissionTitle)
	for size, want := range map[[2]int][2]int{{80, 24}: {76, 17}, {160, 50}: {112, 25}, {200, 40}: {120, 20}} {
		r.resize(size[0], size[1])
		left, top := r.find("┌")
		right, bottom := r.find("┘")
		equal(t, fmt.Sprint("the size on ", size), [2]int{right - left + 1, bottom - top + 1}, want)
	}
}

func TestAQuestionIsAnsweredByChoiceOrInWords(t *testing.T) {
	t.Parallel()
	question := func(words string) events.ModelReplied {
		return scripted.Use("question", `{"question":"`+words+`","options":["SQLite","Postgres"]}`)
	}
	r := newRig(asking(t), play(question("Which first?"), question("Which next?"), question("Which last?"), scripted.Say("Over.")))
	r.prompt("go")
	r.answer("│ Which first?", "↓", "Enter")
	r.answer("│ Which next?")
	r.send("neither")
	r.answer("│ Which last?", "Esc")
	r.see("Over.")
	for i, want := range []string{"Postgres", "neither", "not to answer"} {
		if got := kamajitest.Of[events.ToolFinished](r.recorded())[i].Output; !strings.Contains(got, want) {
			t.Errorf("answer %d is %q, want %q in it", i, got, want)
		}
	}
}

func TestALongRequestLeavesTheReasonInViewAndTheUserFreeToLookAround(t *testing.T) {
	t.Parallel()
	call := shell("touch made\n" + strings.Repeat("echo filler\n", 60))
	call.Text = "An earlier remark.\n\n" + strings.Repeat("Some detail.\n\n", 30) + "The build needs this file."
	r := newRig(asking(t), play(call, scripted.Say("Over.")))
	r.SetSize(80, 24)
	r.prompt("go").see(permissionTitle, "needs this file.”", "$ touch made", "Because")
	r.answer(permissionTitle, "Ctrl+F")
	r.write("EARLIER")
	r.see("An earlier remark.", "1 of 1")
	r.press("Esc")
	r.see("Esc goes back to it")
	r.press("Esc")
	r.answer(permissionTitle, "a")
	r.idle(1)
	equal(t, "the file", r.Has("made"), true)
}
