package client_test

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/gdamore/tcell/v2"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

// taskFrontEnd is what a user can do with a front end that has a board.
type taskFrontEnd interface {
	frontEnd
	// startTask leaves the user where they were, outside the task.
	startTask(prompt string)
	openQuestions()
	openReview(task string)
	accept()
	sendBack()
}

// taskScenario is a task that asks a question and writes made.txt, and the result of accepting it.
type taskScenario struct {
	name  string
	mine  string // a file that the user writes meanwhile
	shown []string
	told  string // to the agent, when the task is sent back; empty if it is accepted
}

var taskScenarios = []taskScenario{
	{name: "an accept", mine: "other.txt", shown: []string{"accepted 1 file into the workspace", "the check passed"}},
	{name: "a conflict", mine: "made.txt", shown: []string{"not accepted: it conflicts in made.txt"}, told: "made.txt"},
	{name: "a failed check", mine: "broken", shown: []string{"not accepted: the check fails", "my own words"}, told: "my own words"},
}

func TestEveryBoardGivesTheSameResults(t *testing.T) {
	for name, open := range map[string]func(*kamajitest.Kamaji) frontEnd{"dashboard": openDashboard, "page": openPage} {
		for _, s := range taskScenarios {
			t.Run(name+"/"+s.name, func(t *testing.T) { s.run(t, open) })
		}
	}
}

func (s taskScenario) run(t *testing.T, open func(*kamajitest.Kamaji) frontEnd) {
	site := kamajitest.NewSite(t)
	site.Put("../state/config.toml", `check = "sh check.sh"`)
	site.Put("check.sh", "! cat broken")
	model := scripted.Model{Script: scripted.Steps(
		scripted.Use("question", `{"question":"Tea or coffee?"}`), write, scripted.Say("That is all."),
		scripted.Use("question", `{"question":"Which of the two?"}`),
	)}
	k := site.Start(app.Services{Attended: true, Models: model.Open})
	f := open(k).(taskFrontEnd)
	f.startTask("make it")
	task := awaitLastTask(k, client.TaskNeedsYou)
	f.openQuestions()
	see(t, f.shown, []string{"make it", "Tea or coffee?"})
	f.reply("tea")
	awaitLastTask(k, client.TaskReady)
	if !task.Isolated || !task.Detached || site.Has("made.txt") {
		t.Fatalf("the task is not isolated and detached: %+v", task)
	}

	site.Put(s.mine, "my own words")
	f.openReview(task.ID)
	see(t, f.shown, []string{"made.txt", "hello"})
	f.accept()
	see(t, f.shown, s.shown)
	if landed := site.Get("made.txt") == "hello"; landed != (s.told == "") || site.Get(s.mine) != "my own words" {
		t.Fatalf("made.txt holds %q, and %s holds %q", site.Get("made.txt"), s.mine, site.Get(s.mine))
	}
	if s.told == "" {
		awaitLastTask(k, client.TaskAccepted)
		return
	}
	f.sendBack()
	awaitLastTask(k, client.TaskNeedsYou)
	if told := kamajitest.Of[events.UserMessage](k.Events(task.ID))[1].Text; !strings.Contains(told, s.told) {
		t.Errorf("the agent was told:\n%s", told)
	}
}

func awaitLastTask(k *kamajitest.Kamaji, want client.TaskState) (task client.Summary) {
	k.T.Helper()
	kamajitest.Eventually(k.T, "the task to be "+string(want), func() bool {
		task, _ = k.Find(k.T.Context(), client.Last)
		return task.State == want
	})
	return task
}

func (u *dashboardUser) await(piece string) {
	u.k.T.Helper()
	see(u.k.T.(*testing.T), u.shown, []string{piece})
}

func (u *dashboardUser) startTask(prompt string) { u.reply("/task " + prompt) }
func (u *dashboardUser) sendBack()               { u.press(tcell.KeyRune, 's') }

func (u *dashboardUser) openQuestions() {
	u.await("needs you")
	u.press(tcell.KeyF7, 0)
}

func (u *dashboardUser) openReview(string) {
	u.await("ready for review")
	u.press(tcell.KeyF6, 0)
	u.press(tcell.KeyRune, 'v')
}

func (u *dashboardUser) accept() {
	u.press(tcell.KeyRune, 'a')
	u.await("Merge 1 file")
	u.press(tcell.KeyEnter, 0)
}

func (u *pageUser) startTask(prompt string) { u.post("/task", url.Values{"text": {prompt}}) }
func (u *pageUser) openQuestions()          { u.visit("view=approvals") }
func (u *pageUser) openReview(task string)  { u.visit("view=changes&session=" + task) }
func (u *pageUser) sendBack()               { u.post("/send-back", nil) }

func (u *pageUser) accept() {
	u.post("/accept", url.Values{"version": regexp.MustCompile(`data-version="([^"]+)"`).FindStringSubmatch(u.shown())[1:]})
}
