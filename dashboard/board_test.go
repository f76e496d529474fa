package dashboard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func writes(path, content string) events.ModelReplied {
	return scripted.Use("file_write", fmt.Sprintf(`{"path":%q,"content":%q}`, path, content))
}

// developing is a site whose agents may edit, and run sandboxed commands.
func developing(t testing.TB) *kamajitest.Site {
	site := kamajitest.NewSite(t)
	site.Flags["profile"], site.Flags["allow"] = []string{"dev"}, []string{"shell(sh)", "shell(sleep)"}
	return site
}

// startTask starts one as another terminal would.
func (r *rig) startTask(prompt string) string {
	request := r.Turn(r.NewSession(), events.GoalAnswer)
	request.Message.Text, request.Isolate = prompt, true
	_, err := r.Detach(r.t.Context(), request)
	kamajitest.Must(r.t, err)
	return request.Session
}

func (r *rig) awaitState(task string, state client.TaskState) {
	r.t.Helper()
	r.until(fmt.Sprint("a task to be ", state), func() (reached bool) {
		r.inside(func() {
			listed, _ := r.d.tasks.Task(task)
			reached = listed.State == state
		})
		return reached
	})
}

func TestATaskIsRunFromTheBoardDuringATurn(t *testing.T) {
	t.Parallel()
	site := developing(t)
	r := newRig(site, byPrompt(map[string]scripted.Script{
		"foreground": scripted.Steps(shell("sleep 600")),
		"notes":      scripted.Steps(writes("notes.txt", "hi\n"), shell("sleep 600"), scripted.Say("Written.")),
	})).prompt("foreground")
	r.see("sleep 600")
	r.press("F6", "n")
	r.send("write notes")
	r.see("2 working", "write notes", "1 file")
	r.see("─ write notes ─", "notes.txt", "sleep 600")

	r.press("t")
	r.send("The [red]name")
	r.see("─ The [red]name ─")
	r.press("m")
	r.send("be brief")
	r.see("Sent.", "be brief")
	r.press("x")
	r.see("Stopped.", "1 working")
	r.press("End")
	r.see("r resume")
	r.press("r")
	r.see("1 ready for review", "Written.")

	r.press("d", "y")
	r.see("discarded")
	if site.Has("notes.txt") {
		t.Error("a discarded task wrote to the workspace")
	}
	r.press("Ctrl+C")
	r.see("Quitting interrupts:", "• foreground")
	r.press("Ctrl+C")
	<-r.done
	if notes := r.d.exit().Notes; len(notes) != 1 || !strings.HasPrefix(notes[0], "Interrupted: foreground") {
		t.Errorf("quitting says %q", notes)
	}
}

func TestATaskThatCannotStartGivesItsPromptBack(t *testing.T) {
	t.Parallel()
	site := developing(t)
	site.Flags["agent"] = []string{"nobody"}
	r := newRig(site, play()).start(Options{})
	r.send("/task my careful prompt")
	r.see("nobody", "❯ /task my careful prompt")
	r.press("F6", "n")
	r.write("another one")
	r.press("Ctrl+A", "Enter")
	r.see("That did not work")
	r.press("Esc", "n")
	r.see("❯ another one")
}

func TestOneQueueHoldsTheQuestionsOfAllTasks(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), byPrompt(map[string]scripted.Script{
		"first":  scripted.Steps(shell("touch one"), scripted.Say("Done.")),
		"second": scripted.Steps(scripted.Use("question", `{"question":"Which colour?"}`), scripted.Say("Done.")),
		"third":  scripted.Steps(shell("touch three"), scripted.Say("Done.")),
	})).start(Options{})
	r.until("the board", func() (loaded bool) {
		r.inside(func() { loaded = r.d.tasks.loaded })
		return loaded
	})
	var tasks []string
	for _, prompt := range []string{"first \x1b]0;evil\a$<9999>", "second", "third"} {
		tasks = append(tasks, r.startTask(prompt))
		r.awaitState(tasks[len(tasks)-1], client.TaskNeedsYou)
	}
	r.write("as we said")
	r.see("3 need you", "❯ as we said")
	r.inside(func() {
		equal(t, "the title", r.d.windowTitle, "(3?) Kamaji")
		if notice := "\x1b]9;Kamaji: first $<9999>: needs you\x1b\\"; !strings.HasPrefix(r.tty.sent.String(), notice) {
			t.Errorf("the terminal was sent %q", r.tty.sent.String())
		}
	})

	r.press("Ctrl+Q")
	r.answer("1 of 3", "Ctrl+N")
	r.see("Task: second", "Which colour?")
	r.answer("2 of 3")
	r.send("blue")
	r.see("Task: third")
	r.answer("2 of 2", "d")
	r.see("Task: first", "touch one")
	r.answer("1 of 1", "Esc")
	r.see("1 needs you", "❯ as we said")
	r.press("Ctrl+Q")
	r.answer("1 of 1", "a")
	r.awaitState(tasks[0], client.TaskReady)
	r.see("❯ as we said")
	for i, want := range map[int]events.Decision{0: events.Allow, 2: events.Deny} {
		equal(t, "a decision", kamajitest.Of[events.PermissionDecided](r.Events(tasks[i]))[0].Decision, want)
	}
	if answer := kamajitest.Of[events.ToolFinished](r.Events(tasks[1]))[0].Output; !strings.Contains(answer, "blue") {
		t.Errorf("the second task was answered %q", answer)
	}
}

func TestNoDialogOpensUnderTheBoardsKeys(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(shell("touch made"), scripted.Say("Done."))).start(Options{})
	r.send("go")
	r.press("F6")
	r.see("needs you", "allow touch made?", "a answer")
	r.press("Enter")
	r.answer("Permission Required", "a")
	r.see("Done.")
}

func TestQuittingOverADialogAsksOnce(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(shell("touch made"))).prompt("hidden")
	r.answer("touch made", "Ctrl+O", "Ctrl+N")
	r.send("shown")
	r.answer("2 of 2", "Ctrl+C")
	r.see("Quitting interrupts:", "• hidden", "• shown")
	r.press("Ctrl+C")
	<-r.done
}
