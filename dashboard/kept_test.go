package dashboard

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

func TestATypedAnswerStaysWithItsOwnQuestion(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(scripted.Use("question", `{"question":"Which colour?"}`), scripted.Say("Done."))).start(Options{})
	first := r.startTask("first")
	r.awaitState(first, client.TaskNeedsYou)
	r.awaitState(r.startTask("second"), client.TaskNeedsYou)
	r.press("Ctrl+Q")
	r.answer("Task: first")
	r.write("sky blue")
	r.press("Ctrl+N")
	r.answer("Task: second")
	equal(t, "shown for the other task", strings.Contains(r.text(), "sky blue"), false)
	r.press("Ctrl+N")
	r.see("Task: first", "❯ sky blue")
	r.answer("Task: first", "Enter")
	r.see("1 of 1")
	r.until("the answer", func() bool { return len(kamajitest.Of[events.ToolFinished](r.Events(first))) > 0 })
	kamajitest.Expect(t, kamajitest.Of[events.ToolFinished](r.Events(first))[0], events.StatusOK, "sky blue")
}

func TestAnEditedPlanOutlastsLookingAround(t *testing.T) {
	t.Parallel()
	site := asking(t)
	site.Put("editor", `echo "And mine." >> "$1"`)
	site.Env["EDITOR"] = "sh " + site.Path("editor")
	r := newRig(site, play(scripted.Say("Write f."), scripted.Say("Over."))).start(Options{})
	r.send("/plan make f")
	r.answer("Approve this plan", "Ctrl+G")
	r.answer("And mine.", "Ctrl+O")
	r.gone("as you edited it")
	r.press("Esc")
	r.answer("And mine.", "Enter")
	r.see("Over.")
	equal(t, "edited", kamajitest.Of[events.PlanApproved](r.recorded())[0].Edited, true)
}

func TestPlanFirstHoldsForAReviewsCommentsAndAfterARewind(t *testing.T) {
	t.Parallel()
	r := newRig(developing(t), play(writes("f", "one\n"), scripted.Say("Did."), writes("g", ""), scripted.Say("Write g."))).prompt("go")
	r.idle(1)
	r.send("/plan")
	r.press("F5")
	r.see("hunk 1 of 1")
	r.press("c")
	r.send("add g")
	r.press("s")
	r.answer("Approve this plan", "Esc")
	r.idle(2)
	equal(t, "written", r.Has("g"), false)

	r = open(t, scripted.Say("Did."))
	r.send("go")
	r.idle(1)
	r.send("/plan")
	r.send("/rewind")
	r.press("Enter")
	r.see("Went back")
	r.inside(func() { equal(t, "planning", r.d.chat.plansFirst(), true) })
}

func TestAQuestionThatGetsNoKeyNotifiesTheTerminal(t *testing.T) {
	t.Parallel()
	r := newRig(asking(t), play(shell("touch made"))).start(Options{})
	r.send("go")
	r.see("Permission Required")
	r.until("a notification", func() (sent bool) {
		r.inside(func() { sent = strings.Contains(r.tty.sent.String(), "]9;Kamaji: go: needs you") })
		return sent
	})
}

func TestAFilesNameTakesOneRowOfAReview(t *testing.T) {
	t.Parallel()
	r := open(t, writes("f\n1 + harmless", "x\n"), scripted.Say("Did."))
	r.send("go")
	r.idle(1)
	r.press("F5")
	r.see(`[x] f\n1 + harmless`)
}

func TestAProgramThatPrintsAProtectedFileGivesTheAgentNoSecret(t *testing.T) {
	t.Parallel()
	const token, password = "tok-4f9a8b7c6d5e4f3a", "pw-1029384756"
	site := developing(t)
	site.Put(".env", "HOST=localhost\nexport API_TOKEN=\""+token+"\" # ours\n")
	site.Put("api/.env", "DB="+password+"\n")
	site.Put("report", `. ./.env; echo "$HOST takes $API_TOKEN"`)
	r := newRig(site, play(scripted.Say("Seen."))).start(Options{})
	r.send("!sh report")
	r.see("localhost takes [masked:API_TOKEN]")
	r.gone("your command is running")
	r.send(`!awk 'BEGIN { while ((getline line < "api/.env") > 0) print line }'`)
	r.see(password, "not recorded")
	r.send("go")
	r.idle(1)
	equal(t, "the commands", len(kamajitest.Of[events.UserCommand](r.recorded())), 2)
	for _, event := range r.recorded() {
		if raw := string(event.RawData()); strings.Contains(raw, token) || strings.Contains(raw, password) {
			t.Errorf("a secret is in %s", raw)
		}
	}
}

func TestOwnCommandDoesNotRunInAnotherWorkingTree(t *testing.T) {
	t.Parallel()
	r := newRig(developing(t), play(scripted.Say("Did.")))
	request := r.Request("go")
	request.Workspace = t.TempDir()
	r.Do(request)
	session, err := r.Find(t.Context(), request.Session)
	kamajitest.Must(t, err)
	r.start(Options{Session: session}).send("!touch made")
	r.see("this session belongs to")
	equal(t, "made there or here", r.Has(filepath.Join(request.Workspace, "made")) || r.Has("made"), false)
}

func TestAcceptingFromOneTurnStopsAtATurnThatCameSince(t *testing.T) {
	t.Parallel()
	r, task := reviewing(developing(t), writes("h", "2\n"), scripted.Say("Two."), writes("unseen", "3\n"), scripted.Say("Three."))
	another := func(turns int) {
		r.inside(func() { r.d.messageTask(client.Summary{ID: task}, "more", r.d.reportTo("Sent.")) })
		r.awaitTurns(task, turns)
	}
	another(2)
	r.press("r")
	r.see("3 files")
	r.press("t", "j", "Enter")
	r.see("Only turn 2")
	another(3)
	r.press("a")
	r.see("The agent has worked since", "4 files")
}
