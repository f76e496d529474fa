package dashboard

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func replaces(path, old, new string) events.ModelReplied {
	return scripted.Use("replace_in_file", fmt.Sprintf(`{"path":%q,"oldText":%q,"newText":%q}`, path, old, new))
}

const middle = "1\n2\n3\n4\n5\n6\n7\n8\n9\n"

// awaitTurns waits until the board shows the end of a task's latest turn.
func (r *rig) awaitTurns(task string, turns int) {
	r.t.Helper()
	r.until("the task's turn to end", func() (shown bool) {
		recorded := slices.DeleteFunc(r.Events(task), func(event events.Event) bool { return event.Session != task })
		r.inside(func() {
			listed, _ := r.d.tasks.Task(task)
			shown = listed.Events == recorded[len(recorded)-1].Seq && listed.State == client.TaskReady
		})
		return shown && len(kamajitest.Of[events.TurnFinished](recorded)) >= turns
	})
}

// reviewing opens the review of a task that has changed both ends of f, and written g.
func reviewing(site *kamajitest.Site, later ...events.ModelReplied) (r *rig, task string) {
	site.Put("f", "top\n"+middle+"bottom\n")
	replies := []events.ModelReplied{
		replaces("f", "top", "TOP"), replaces("f", "bottom", "BOTTOM"), writes("g", "new\n"), scripted.Say("Did."),
	}
	r = newRig(site, play(append(replies, later...)...)).start(Options{})
	task = r.startTask("shout")
	r.awaitState(task, client.TaskReady)
	r.press("F6", "v")
	r.see("2 files  +3 -2", "hunk 2 of 2", "+ BOTTOM")
	return r, task
}

func TestOnlyWhatWasTakenIsAccepted(t *testing.T) {
	t.Parallel()
	site := developing(t)
	site.Flags["check"] = []string{"sh check"}
	site.Put("check", "echo live-$((6*7)); sleep 1; grep -q TOP f")
	r, _ := reviewing(site)
	r.press("Tab", "Tab", "Space", "n", "Space")
	r.see("[~] f", "[ ] g", "1 file and 1 hunk dropped")
	r.press("a")
	r.see("Merge 1 file into the workspace, leaving out 1 file and 1 hunk")
	r.press("Enter")
	r.see("$ sh check", "live-42")
	r.see("accepted 1 file", "the check passed")
	equal(t, "the files", []any{site.Get("f"), site.Has("g")}, []any{"TOP\n" + middle + "bottom\n", false})
}

func TestOneKeySendsARefusedTaskBack(t *testing.T) {
	t.Parallel()
	site := developing(t)
	site.Flags["check"] = []string{"sh check"}
	site.Put("check", "test -e h || { echo h-is-missing; exit 1; }")
	r, task := reviewing(site, writes("h", ""), scripted.Say("Fixed."))
	r.press("a", "Enter")
	r.see("the check fails", "h-is-missing", "send it back")
	equal(t, "g after a refusal", site.Has("g"), false)
	r.press("Esc")
	r.gone("h-is-missing")
	r.see("o why")
	r.press("o")
	r.see("h-is-missing")
	r.press("Esc", "s")
	r.awaitTurns(task, 2)
	if said := prompts(r.Events(task)); !strings.Contains(said[len(said)-1], "h-is-missing") {
		t.Errorf("the agent was sent %q", said)
	}
	site.Put("f", "mine\n"+middle+"bottom\n")
	r.press("v")
	r.see("file 1 of 3")
	r.press("a", "Enter")
	r.see("it conflicts in f", "send it back")
	r.press("s")
	r.see("because it conflicts")
}

func TestCommentsOutlastTheViewAndReachTheAgent(t *testing.T) {
	t.Parallel()
	r, task := reviewing(developing(t), replaces("f", "TOP", "Top"), scripted.Say("Quieter."))
	r.press("j", "j", "j", "c")
	r.see("Comment on f:1")
	r.send("too loud")
	r.see("» too loud")
	r.press("Space", "Esc")
	r.see("v review")
	r.press("v")
	r.see("» too loud", "1 hunk dropped")
	r.press("s")
	r.awaitTurns(task, 2)
	if said := prompts(r.Events(task))[1]; !strings.Contains(said, "too loud") || !strings.Contains(said, "TOP") {
		t.Errorf("the agent was sent %q", said)
	}

	r.press("v")
	r.see("+ Top", "hunk 1 of 2")
	r.press("t", "j", "Enter")
	r.see("Only turn 2", "1 file  +1 -1", "- TOP")
	r.press("a")
	r.see("Merge 2 files", "What you dropped in f reads differently now")
}

func TestATaskIsCommittedToABranch(t *testing.T) {
	t.Parallel()
	site := developing(t)
	site.Put("f", "top\n"+middle+"bottom\n")
	git := func(arguments ...string) string {
		command := exec.Command("git", append([]string{"-C", site.Path(".")}, arguments...)...)
		out, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("git %s: %v: %s", arguments, err, out)
		}
		return string(out)
	}
	git("init")
	git("config", "user.name", "Test")
	git("config", "user.email", "test@example.com")
	git("add", "f")
	git("commit", "-m", "Start")
	r, _ := reviewing(site)
	r.press("b")
	r.see("kamaji/shout")
	r.press("Enter", "Enter")
	r.see("committed 2 files to the branch kamaji/shout")
	equal(t, "g on the branch, and here", []any{git("show", "kamaji/shout:g"), site.Has("g")}, []any{"new\n", false})
}

func TestAHunkOfAConversationIsUndone(t *testing.T) {
	t.Parallel()
	site := developing(t)
	site.Put("f", "top\n"+middle+"bottom\n")
	r := newRig(site, play(replaces("f", "top", "TOP"), replaces("f", "bottom", "BOTTOM"), scripted.Say("Did."))).prompt("shout")
	r.idle(1)
	r.press("F5")
	r.see("hunk 2 of 2")
	r.press("/")
	r.write("BOTTOM")
	r.see("Find: BOTTOM")
	r.press("Esc", "Space", "u", "Enter")
	r.see("Undid 1 hunk.", "hunk 1 of 1")
	equal(t, "the file", site.Get("f"), "TOP\n"+middle+"bottom\n")

	r.press("c")
	r.send("why shout?")
	r.press("s")
	r.see("Sent to the agent.", "┃ why shout?")
	r.idle(2)
	r.press("F5")
	r.see("hunk 1 of 1")
	r.gone("1 comment")
}

func TestLargeAndBinaryChangesAreReviewed(t *testing.T) {
	t.Parallel()
	r := open(t, shell(`printf 'a\0b' > blob; seq 100000 > long.go; seq -s, 100000 > wide.json`), scripted.Say("Done."))
	r.send("go")
	r.idle(1)
	r.press("F5")
	r.see("[x] blob", "inary", "long.go  +100000 -0")
	r.press("n", "n", "End")
	r.see("more bytes")
	r.resize(20, 5)
	r.press("Home", "PgDn", "Space", "Esc")
	r.resize(120, 40)
	r.see("Done.")
}

func TestAChecksQuestionIsAskedWhileAccepting(t *testing.T) {
	t.Parallel()
	site := asking(t)
	site.Flags["check"], site.Flags["allow"] = []string{"sh check"}, []string{"write(**)"}
	site.Put("check", "true")
	r, task := reviewing(site)
	r.press("a", "Enter")
	r.answer("Permission Required", "a")
	r.see("the check passed", "accepted")
	r.awaitState(task, client.TaskAccepted)
	r.press("u")
	r.see("[x] ")
	r.press("Enter")
	r.awaitState(task, client.TaskReady)
	equal(t, "g after an undo", site.Has("g"), false)
}
