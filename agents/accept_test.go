package agents_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

func except(paths ...string) client.AcceptRequest {
	return client.AcceptRequest{Drop: client.Selection{Files: paths}}
}

// onBoard gives a task's state and files as the board has them.
func (w task) onBoard() string {
	w.T.Helper()
	board, err := w.Tasks(w.T.Context(), client.TaskQuery{})
	kamajitest.Must(w.T, err)
	listed, _ := board.Task(w.id)
	return fmt.Sprint(listed.State, listed.Files)
}

func TestAcceptDetectsTheCheck(t *testing.T) {
	k, _ := startTasks(t)
	equal(t, "the check of a project with none", isolate(k, "touch a", "").accept(client.AcceptRequest{}, nil).Check, "")
	w := isolate(k, `printf 'test:\n\ttest ! -e bad\n' > Makefile; touch bad`, "")
	equal(t, "the check that the task brings", w.accept(client.AcceptRequest{}, client.ErrRefused).Refused.Check, "make test")
	equal(t, "the check that passes", w.accept(except("bad"), nil).Check, "make test")

	w = isolate(k, `printf 'test:\n\ttrue\n' > Makefile; touch bad`, "")
	contains(t, w.accept(client.AcceptRequest{}, client.ErrRefused).Refused.Output, "the check was changed (Makefile)")
	tree := display.NewTree(w.id)
	kamajitest.Must(t, k.Ledger.Read(t.Context(), ledger.Tree(w.id), func(commit ledger.Commit) error {
		for _, event := range commit.Events {
			tree.Apply(event)
		}
		return nil
	}))
	equal(t, "how the check is listed", tree.Root.Children[0].Doing(), "failed")
	_, err := k.Accept(t.Context(), client.AcceptRequest{Session: isolate(k, "rm Makefile; touch bad", "").id})
	contains(t, fmt.Sprint(err), "nothing was changed")
	equal(t, "whether unchecked work landed", k.Has("bad"), false)
}

func TestATasksStashLeavesTheUsersChanges(t *testing.T) {
	for name, c := range map[string]struct {
		commands []string
		reboot   bool
	}{
		"left there":     {commands: []string{"git stash -u", "sed -i s/^a/first/ f"}},
		"in one command": {commands: []string{"git stash -u; sed -i s/^a/first/ f"}},
		"after a reboot": {commands: []string{"git stash -u", "sed -i s/^a/first/ f"}, reboot: true},
		"popped":         {commands: []string{"sed -i s/^a/first/ f", "git stash -u", "git stash pop"}},
	} {
		t.Run(name, func(t *testing.T) {
			k, _ := startTasks(t)
			commitAll(k)
			k.Put("f", twoParts("a", "mine"))
			k.Put("d/notes", "mine\n")
			w := isolate(k, c.commands[0], "")
			for _, command := range c.commands[1:] {
				w.more(command)
			}
			if c.reboot {
				w.reboot()
			}
			equal(t, "the diff", w.changes(), "-a +first")
			w.accept(client.AcceptRequest{}, nil)
			equal(t, "the files", k.Get("f")+k.Get("d/notes"), twoParts("first", "mine")+"mine\n")
		})
	}
}

func TestLeavingOutANewNameKeepsTheOldOne(t *testing.T) {
	k, _ := startTasks(t)
	k.Put("d/same", "one\n")
	k.Put("gone", "other\n")
	w := isolate(k, "mv d e; sed s/^a/first/ f > g; rm f gone", "")
	equal(t, "what is reported as left out", len(w.accept(except("e", "g"), nil).Skipped), 2)
	equal(t, "the files", fmt.Sprint(k.Get("d/same"), k.Has("f"), k.Has("gone"), k.Has("e")), fmt.Sprint("one\n", true, false, false))
}

func TestTheBoardHasWhatWaitsOrWasMerged(t *testing.T) {
	k, _ := startTasks(t)
	w := isolate(k, "touch a b", "")
	old, err := k.ToPrune(t.Context(), time.Now())
	kamajitest.Must(t, err)
	equal(t, "the tasks that prune would erase", len(old), 0)
	w.accept(except("b"), nil)
	equal(t, "the task after an accept", w.onBoard(), "accepted[a]")
	w.undo()
	equal(t, "the task after an undo", w.onBoard(), "ready[a b]")
	w.accept(client.AcceptRequest{}, nil)
	request := k.Request("a question")
	request.Session = w.id
	finish(k, request, events.ReasonDone)
	equal(t, "the task after a turn that changed nothing", w.onBoard(), "done[]")
	w.undo()
	equal(t, "the task after a later undo", w.onBoard(), "ready[a b]")
}

func TestWhatGitBroughtWaitsForReview(t *testing.T) {
	k, _ := startTasks(t)
	commitAll(k)
	gitIn(k, "checkout", "-qb", "other")
	k.Put("g", "theirs\n")
	commitAll(k)
	gitIn(k, "checkout", "-q", "-")
	equal(t, "the task", isolate(k, "git merge other", "").onBoard(), "ready[g]")
}

func TestADeniedCheckIsExplainedToTheUser(t *testing.T) {
	k, _ := startTasks(t)
	w := isolate(k, "touch a", "touch b")
	_, err := k.Accept(t.Context(), client.AcceptRequest{
		Session: w.id, RunCheck: func(ctx context.Context, turn client.TurnRequest) (client.Outcome, error) {
			turn.Settings.Rights.Deny = []string{"shell(touch)"}
			return k.Client.Run(ctx, turn)
		},
	})
	contains(t, err.Error(), "the check was not run", "shell(touch)")
	if strings.Contains(err.Error(), protocol.DenialAdvice) {
		t.Errorf("the user is given a model's advice: %v", err)
	}
}

func TestATaskIsAcceptedInItsOwnWorkingTree(t *testing.T) {
	k, _ := startTasks(t)
	commitAll(k)
	linked := filepath.Join(filepath.Dir(k.Workspace), "linked")
	gitIn(k, "worktree", "add", "-q", linked)
	site := *k.Site
	site.Workspace = linked
	w := isolate(site.Start((&recordingModel{script: obey}).services()), "touch a", "")
	w.Kamaji = k
	_, err := k.Accept(t.Context(), client.AcceptRequest{Session: w.id})
	contains(t, fmt.Sprint(err), "accept it there", linked)

	gitIn(k, "worktree", "remove", linked)
	w.accept(client.AcceptRequest{}, nil)
	equal(t, "whether it landed here once its tree was gone", k.Has("a"), true)
	equal(t, "the state under its old id", w.summary().State, client.TaskDiscarded)
}

func TestTheCheckOfAKilledAcceptIsNotLeftToResume(t *testing.T) {
	k, _ := startTasks(t)
	w := isolate(k, "touch a", "true")
	dying := k.Start(app.Services{OnCommit: func(stored bool) error {
		if stored {
			return errors.New("crashed")
		}
		return nil
	}})
	_, err := dying.Accept(t.Context(), client.AcceptRequest{Session: w.id})
	contains(t, fmt.Sprint(err), "crashed")
	checks, err := k.FilterSessions(t.Context(), client.SessionFilter{Kinds: []string{"child"}})
	kamajitest.Must(t, err)
	equal(t, "the check", fmt.Sprint(checks[0].Status, " ", checks[0].State), "idle stopped")
	w.accept(client.AcceptRequest{}, nil)
}
