package web

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/web/internal/page"
)

// parts gives each session the replies that go with its first prompt.
type parts map[string][]events.ModelReplied

func (p parts) model() scripted.Model {
	return scripted.Model{Script: func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		for prompt, replies := range p {
			if strings.Contains(request.Messages[0].Text, prompt) {
				return scripted.Steps(replies...)(ctx, request)
			}
		}
		return events.ModelReplied{}, fmt.Errorf("the script has no part for %q", request.Messages[0].Text)
	}}
}

func shell(command string) events.ModelReplied {
	input, _ := json.Marshal(map[string]string{"command": command})
	return scripted.Use("shell_execute", string(input))
}

func git(site *kamajitest.Site, arguments ...string) string {
	site.T.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.test"}, arguments...)...)
	command.Dir, command.Env = site.Workspace, site.Environ()
	out, err := command.CombinedOutput()
	if err != nil {
		site.T.Fatalf("git %s: %v\n%s", arguments, err, out)
	}
	return string(out)
}

// numbered is a file of 30 lines, of which some are replaced.
func numbered(replaced map[int]string) string {
	var lines strings.Builder
	for n := 1; n <= 30; n++ {
		if line, ok := replaced[n]; ok {
			fmt.Fprintln(&lines, line)
		} else {
			fmt.Fprintln(&lines, "line", n)
		}
	}
	return lines.String()
}

func repository(t *testing.T) *kamajitest.Site {
	site := kamajitest.NewSite(t)
	site.Put("list.txt", numbered(nil))
	git(site, "init", "-q")
	git(site, "config", "user.name", "Test")
	git(site, "config", "user.email", "test@example.test")
	git(site, "add", ".")
	git(site, "commit", "-qm", "Start")
	return site
}

var twoHunks = parts{"edit": {
	shell("sed 's/^line 2$/two/; s/^line 29$/twenty-nine/' list.txt > new && mv new list.txt; echo a > a.txt; echo b > b.txt"),
	scripted.Say("Edited."),
}}

func (s *served) awaitState(at page.Place, want client.TaskState) {
	s.T.Helper()
	kamajitest.Eventually(s.T, "the task to be "+string(want), func() bool {
		session, _ := s.Find(s.T.Context(), at.Session)
		return session.State == want
	})
}

// reviewOf waits for a task's work, and returns its review with the version that it shows.
func (s *served) reviewOf(at page.Place) (*tab, string) {
	s.T.Helper()
	s.awaitState(at, client.TaskReady)
	review := s.open(page.Place{Session: at.Session, View: page.Changes})
	review.shows("verdict", "Accept")
	return review, review.version()
}

func (t *tab) version() string {
	return regexp.MustCompile(`data-version="([^"]*)"`).FindStringSubmatch(t.shows("heading", "data-version"))[1]
}

func TestOnlyWhatWasTakenOfWhatWasSeenIsAccepted(t *testing.T) {
	s := serve(process(repository(t), flags{"profile": {"unrestricted"}, "check": {"grep -q two list.txt"}}, twoHunks.model()))
	board := s.open(page.Place{View: page.Tasks})
	board.shows("content", "No tasks yet")
	s.refuses(http.StatusBadRequest, "Say what the task is", "task", page.Place{}, "text", " ")
	at := s.do("task", page.Place{}, "text", "edit")
	review, version := s.reviewOf(at)
	board.shows("content", "3 files")
	board.shows("waiting", "1 task to review")
	if s.Has("a.txt") {
		t.Fatal("the task wrote to the workspace")
	}
	for _, route := range []string{"choose", "revert", "accept"} {
		s.refuses(http.StatusForbidden, "no longer the ones", route, at, "version", "an earlier one")
	}
	for _, place := range [][2]string{{"3", "-1"}, {"-1", "0"}, {"2", "2"}, {"2", "-2"}, {"", ""}} {
		s.refuses(http.StatusBadRequest, "no such file or hunk", "choose", at, "version", version, "file", place[0], "hunk", place[1])
	}
	for range 2 { // a second click that crosses the first changes nothing
		s.do("choose", at, "version", version, "file", "1", "hunk", "-1", "drop", "true")
		s.do("choose", at, "version", version, "file", "2", "hunk", "1", "drop", "true")
	}
	review.shows("verdict", "Leaves out 1 file and 1 hunk")
	s.do("accept", at, "version", version)
	review.shows("content", "the check passed")
	if s.Get("list.txt") != numbered(map[int]string{2: "two"}) || s.Get("a.txt") != "a\n" || s.Has("b.txt") {
		t.Errorf("the workspace has:\n%s", git(s.Site, "status", "--short")+git(s.Site, "diff"))
	}
	board.shows("content", "accepted")
}

func TestARefusedTaskGoesBackWithTheCauseAndTheComments(t *testing.T) {
	for cause, c := range map[string]struct{ path, content, told string }{
		"it conflicts in a.txt": {"a.txt", "mine\n", "- a.txt"},
		"the check fails":       {"broken", "the gears slip\n", "the gears slip"},
	} {
		t.Run(cause, func(t *testing.T) {
			script := parts{"add": {
				shell("echo a > a.txt"), scripted.Say("Added."), shell("rm -f broken; echo both > a.txt"), scripted.Say("Fixed."),
			}}
			s := serve(process(repository(t), flags{"profile": {"unrestricted"}, "check": {"! cat broken"}}, script.model()))
			at := s.do("task", page.Place{}, "text", "add")
			review, version := s.reviewOf(at)
			s.refuses(http.StatusBadRequest, "Comment on a line", "send-back", at, "text", " ")
			s.Put(c.path, c.content)
			s.do("accept", at, "version", version)
			review.shows("content", cause)
			review.shows("controls", "Send back")
			if s.Get(c.path) != c.content || c.path != "a.txt" && s.Has("a.txt") {
				t.Fatal("the workspace was changed")
			}
			s.do("comment", at, "path", "a.txt", "kind", "+", "number", "1", "line", "a", "text", "Keep both")
			review.shows("controls", "Send 1 comment")
			s.do("send-back", at, "text", "")
			review.shows("content", ">both</")
			_, version = s.reviewOf(at)
			review.lacks("content", "Keep both")
			if told := kamajitest.Of[events.UserMessage](s.Events(at.Session))[1].Text; !strings.Contains(told, c.told) ||
				!strings.Contains(told, "a.txt:1\n> a\nKeep both") {
				t.Errorf("the agent was told:\n%s", told)
			}
			s.do("accept", at, "version", version)
			s.awaitState(at, client.TaskAccepted)
			if s.Get("a.txt") != "both\n" {
				t.Errorf("the file has %q", s.Get("a.txt"))
			}
		})
	}
}

func TestATaskIsCommittedRenamedAndDiscarded(t *testing.T) {
	s := serve(process(repository(t), profile("unrestricted"), twoHunks.model()))
	kept, dropped := s.do("task", page.Place{}, "text", "edit"), s.do("task", page.Place{}, "text", "edit again")
	review, version := s.reviewOf(kept)
	s.refuses(http.StatusBadRequest, "Name the branch", "accept", kept, "version", version, "branch", " ")
	s.refuses(http.StatusBadRequest, "branch", "accept", kept, "version", version, "branch", "a..b")
	s.do("accept", kept, "version", version, "branch", "edits", "message", "Spell the numbers")
	review.shows("content", "to the branch edits")
	if shown := git(s.Site, "show", "edits"); !strings.Contains(shown, "Spell the numbers") || !strings.Contains(shown, "+two") {
		t.Errorf("the branch has:\n%s", shown)
	}
	s.awaitState(dropped, client.TaskReady)
	s.refuses(http.StatusBadRequest, "give a name", "rename", dropped, "title", " ")
	s.do("rename", dropped, "title", "Second try")
	s.do("discard", dropped)
	board := s.open(page.Place{View: page.Tasks})
	board.shows("content", "discarded")
	board.shows("content", "Second try")
	if status := git(s.Site, "status", "--short"); status != "" {
		t.Errorf("the workspace has:\n%s", status)
	}
}

func TestAHunkOfAnOrdinarySessionIsReverted(t *testing.T) {
	s := serve(process(repository(t), profile("unrestricted"), twoHunks.model()))
	at := s.do("prompt", page.Place{}, "text", "edit")
	s.ended(at, 1)
	review := s.open(page.Place{Session: at.Session, View: page.Changes})
	review.shows("content", "twenty-nine")
	version := review.version()
	s.refuses(http.StatusBadRequest, "Drop a file or a hunk first", "revert", at, "version", version)
	s.do("choose", at, "version", version, "file", "2", "hunk", "0", "drop", "true")
	review.shows("verdict", "Revert 1 hunk")
	s.Put("list.txt", numbered(map[int]string{2: "mine", 29: "twenty-nine"}))
	s.refuses(http.StatusForbidden, "list.txt", "revert", at, "version", version)
	s.Put("list.txt", numbered(map[int]string{2: "two", 29: "twenty-nine"}))
	s.do("revert", at, "version", version)
	if got := s.Get("list.txt"); got != numbered(map[int]string{29: "twenty-nine"}) {
		t.Errorf("the file has:\n%s", got)
	}
}

func TestTasksShareOneQueueOfQuestionsAndAreStoppedWhereverTheyWait(t *testing.T) {
	site := repository(t)
	site.Env["KAMAJI_MAX_TASKS"] = "2"
	s := serve(process(site, profile("ask"), playing(scripted.Use("question", `{"question":"Which?"}`), scripted.Say("Good."))))
	var tasks []page.Place
	for _, want := range []client.TaskState{client.TaskNeedsYou, client.TaskNeedsYou, client.TaskQueued} {
		tasks = append(tasks, s.do("task", page.Place{}, "text", "ask"))
		s.awaitState(tasks[len(tasks)-1], want)
	}
	second, third := s.open(tasks[1]), s.open(tasks[2])
	second.shows("asks", "2 of 2")
	third.shows("asks", "next to start")
	third.shows("waiting", "2 questions to answer")
	s.do("stop", tasks[2])
	s.awaitState(tasks[2], client.TaskStopped)
	s.do("stop", tasks[0])
	s.awaitState(tasks[0], client.TaskStopped)
	s.do("prompt", tasks[1], "text", "this one")
	second.shows("content", "Good.")
	third.shows("controls", "Resume")
	s.do("resume", tasks[2])
	third.shows("asks", "Which?")
}

func TestTheCeilingHoldsForTasksAndTheirChecks(t *testing.T) {
	site := repository(t)
	high := serve(process(site, flags{"profile": {"unrestricted"}, "check": {"touch checked"}}, twoHunks.model()))
	at := high.do("task", page.Place{}, "text", "edit")
	_, version := high.reviewOf(at)

	reader := serve(process(site, profile("read-only"), twoHunks.model()))
	reader.refuses(http.StatusForbidden, "may not change", "accept", at, "version", version)
	reader.refuses(http.StatusForbidden, "may not change", "accept", at, "version", version, "branch", "b")
	reader.refuses(http.StatusForbidden, "discards no work", "discard", at)
	reader.do("choose", at, "version", version, "file", "0", "hunk", "-1", "drop", "true")
	reader.refuses(http.StatusForbidden, "may not change", "revert", at, "version", version)
	own := reader.do("task", page.Place{}, "text", "edit", "profile", "unrestricted")
	if result := kamajitest.Of[events.ToolFinished](reader.ended(own, 1))[0]; result.Status != events.StatusDenied {
		t.Errorf("the task's command ended with %+v", result)
	}

	asker := serve(process(site, flags{"deny": {"write(b.txt)"}}, twoHunks.model())) // no flag names its profile, which is ask
	asker.refuses(http.StatusForbidden, "write(b.txt)", "accept", at, "version", version)
	asker.do("choose", at, "version", version, "file", "1", "hunk", "-1", "drop", "true")
	review, _ := asker.reviewOf(at)
	asker.do("accept", at, "version", version)
	review.question("asks", "touch checked")
	review.shows("asks", `<span class="name">check</span>, for`)
	asker.refuses(http.StatusForbidden, "being accepted", "accept", at, "version", version)
	asker.do("stop", at)
	review.shows("content", "The check was stopped")
	asker.do("send-back", at, "text", "more")
	asker.awaitState(at, client.TaskNeedsYou)
	turns := kamajitest.Of[events.TurnStarted](asker.Events(at.Session))
	for _, turn := range turns[1:] {
		if rights := turn.Settings.Rights; rights.Profile != "ask" || !slices.Contains(rights.Deny, "write(b.txt)") {
			t.Errorf("the page began a turn with %+v", rights)
		}
	}
	if len(turns) != 3 || site.Has("a.txt") {
		t.Errorf("there were %d turns, and the workspace has:\n%s", len(turns), git(site, "status", "--short"))
	}
}
