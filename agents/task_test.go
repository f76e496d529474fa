package agents_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

// twoParts has two places that are far enough apart to be hunks of their own.
func twoParts(top, bottom string) string {
	return top + "\n" + strings.Repeat("same\n", 9) + bottom + "\n"
}

// obey runs the last line of the latest prompt that starts with "$ ", and then answers.
func obey(_ context.Context, request models.Request) (events.ModelReplied, error) {
	last := request.Messages[len(request.Messages)-1]
	if parts := strings.Split("\n"+last.Text, "\n$ "); len(parts) > 1 && last.Role == models.User {
		return shell(parts[len(parts)-1]), nil
	}
	return say("did"), nil
}

type task struct {
	*kamajitest.Kamaji
	id string
}

func startTasks(t *testing.T, prepare ...func(*kamajitest.Site)) (*kamajitest.Kamaji, *recordingModel) {
	t.Parallel()
	k, model := start(t, obey, prepare...)
	k.Put("f", twoParts("a", "z"))
	return k, model
}

func isolate(k *kamajitest.Kamaji, command, check string) task {
	k.T.Helper()
	request := k.Request("$ " + command)
	request.Isolate = true
	if check != "" {
		request.Check = &protocol.CheckInput{Command: check}
	}
	finish(k, request, events.ReasonDone)
	return task{k, request.Session}
}

func (w task) summary() client.Summary {
	session, err := w.Find(w.T.Context(), w.id)
	kamajitest.Must(w.T, err)
	return session
}

func (w task) more(command string) {
	w.T.Helper()
	request, err := w.SendBack(w.T.Context(), w.summary(), "$ "+command)
	kamajitest.Must(w.T, err)
	finish(w.Kamaji, request, events.ReasonDone)
}

func (w task) accept(request client.AcceptRequest, want error) client.Acceptance {
	w.T.Helper()
	request.Session = w.id
	done, err := w.Accept(w.T.Context(), request)
	if !errors.Is(err, want) {
		w.T.Fatalf("the accept ended with %v, want %v", err, want)
	}
	kamajitest.Must(w.T, agents.Rederive(w.Events(w.id)))
	return done
}

func (w task) undo() client.UndoReport {
	w.T.Helper()
	report, err := w.Undo(w.T.Context(), client.UndoRequest{Session: w.id, TakeInferred: true})
	kamajitest.Must(w.T, err)
	return report
}

func (w task) review(turn int) client.Review {
	w.T.Helper()
	review, err := w.Review(w.T.Context(), w.summary(), turn)
	kamajitest.Must(w.T, err)
	return review
}

// changes lists the added and removed lines of the task's diff.
func (w task) changes() string {
	w.T.Helper()
	diff, err := w.Diff(w.T.Context(), w.summary())
	kamajitest.Must(w.T, err)
	return strings.Join(regexp.MustCompile(`(?m)^[-+]\w.*$`).FindAllString(diff.String(), -1), " ")
}

// reboot leaves the copy as a power cut might: from another boot, and with its files lost.
func (w task) reboot() {
	w.T.Helper()
	notes, _ := filepath.Glob(filepath.Join(w.Home, "copies/*", w.id, "copy-1.json"))
	w.Put(notes[0], strings.Replace(w.Get(notes[0]), `"boot":"`, `"boot":"earlier `, 1))
	kamajitest.Must(w.T, os.Truncate(filepath.Join(w.summary().Folder, "f"), 0))
}

func gitIn(k *kamajitest.Kamaji, arguments ...string) string {
	k.T.Helper()
	command := exec.Command("git", arguments...)
	command.Dir, command.Env = k.Workspace, k.Environ()
	output, err := command.CombinedOutput()
	if err != nil {
		k.T.Fatalf("git %q: %v: %s", arguments, err, output)
	}
	return string(output)
}

func commitAll(k *kamajitest.Kamaji) {
	k.Put(filepath.Join(k.Env["HOME"], ".gitconfig"), "[user]\nname = User\nemail = user@example.com\n")
	gitIn(k, "init", "-q")
	gitIn(k, "add", "-A")
	gitIn(k, "commit", "-qm", "start")
}

func TestATaskWaitsIsAcceptedAndIsUndone(t *testing.T) {
	k, model := startTasks(t)
	w := isolate(k, "sed -i s/^a/first/ f", "")
	w.more("mkdir d; echo new > d/g")
	equal(t, "the workspace", w.summary().Workspace, k.Workspace)
	equal(t, "the user's files", k.Get("f")+k.Get("d/g"), twoParts("a", "z"))
	equal(t, "the diff", w.changes(), "+new -a +first")

	k.Put("f", twoParts("a", "mine"))
	w.accept(client.AcceptRequest{}, nil)
	equal(t, "the merge", k.Get("f")+k.Get("d/g"), twoParts("first", "mine")+"new\n")
	equal(t, "the diff of what was accepted", w.changes(), "+new -a +first")
	noCopyIsLeft(t, k)
	lines, err := k.Blame(t.Context(), k.Path("f"))
	kamajitest.Must(t, err)
	equal(t, "the prompt behind the first line", lines[0].Origin.Prompt, "$ sed -i s/^a/first/ f")
	equal(t, "the origin of the user's line", lines[10].Origin, nil)
	_, err = k.Accept(t.Context(), client.AcceptRequest{Session: w.id})
	contains(t, err.Error(), "already accepted")

	equal(t, "whether the undo reopens it", w.undo().Reopened, true)
	equal(t, "the files after the undo", k.Get("f")+k.Get("d/g"), twoParts("a", "mine"))
	_, err = k.Redo(t.Context(), client.UndoRequest{Session: w.id})
	kamajitest.Must(t, err)
	equal(t, "the files after the redo", k.Get("f")+k.Get("d/g"), twoParts("first", "mine")+"new\n")
	w.undo()
	equal(t, "whether the next undo is in the copy", w.undo().InCopy, true)
	equal(t, "the diff without the second turn", w.changes(), "-a +first")
	w.accept(client.AcceptRequest{}, nil)
	equal(t, "whether the undone turn was merged", k.Has("d"), false)

	w.more("head -1 f > h")
	contains(t, textOf(model.last()), "The user accepted your changes")
	equal(t, "the diff of the new work", w.changes(), "+first")
	w.accept(client.AcceptRequest{}, nil)
	w.undo()
	equal(t, "the files with only the first acceptance", k.Get("f")+k.Get("h"), twoParts("first", "mine"))
}

func TestAConflictGoesBackToTheAgent(t *testing.T) {
	k, model := startTasks(t)
	w := isolate(k, "sed -i s/^a/theirs/ f; echo own > g", "")
	k.Put("f", twoParts("mine", "z"))
	refused := w.accept(client.AcceptRequest{}, client.ErrRefused).Refused
	equal(t, "the conflict", refused.Conflicts[0].Path, "f")
	equal(t, "whether the rest was merged", k.Has("g"), false)

	w.more("true")
	contains(t, textOf(model.last()), "conflicts with other changes", "These files are as the others left them: f", "+theirs")
	w.reboot()
	w.accept(client.AcceptRequest{}, client.ErrRefused) // the agent has not redone it
	w.more("sed -i 's/^mine/mine theirs/' f")
	w.reboot()
	w.accept(client.AcceptRequest{}, nil)
	equal(t, "the files", k.Get("f")+k.Get("g"), twoParts("mine theirs", "z")+"own\n")
}

func TestATaskSurvivesAReboot(t *testing.T) {
	for name, c := range map[string]struct{ mine, seen string }{
		"with changes that merge": {twoParts("a", "mine"), twoParts("first", "mine")},
		"with a conflict":         {twoParts("mine", "z"), twoParts("first", "z")},
	} {
		t.Run(name, func(t *testing.T) {
			k, _ := startTasks(t)
			w := isolate(k, "sed -i s/^a/first/ f", "")
			k.Put("f", c.mine)
			w.reboot()
			equal(t, "the diff", w.changes(), "-a +first")
			w.more("cp f seen")
			w.accept(client.AcceptRequest{Drop: client.Selection{Files: []string{"f"}}}, nil)
			equal(t, "what the agent saw", k.Get("seen"), c.seen)
			w.undo()
			if strings.HasPrefix(c.mine, "mine") {
				w.accept(client.AcceptRequest{}, client.ErrRefused)
			}
			equal(t, "the user's file", k.Get("f"), c.mine)
		})
	}
}

func TestACrashedTaskResumesAfterAReboot(t *testing.T) {
	t.Parallel()
	site, script := kamajitest.NewSite(t), steps(replace("a\n", "first\n"), shell("cp f g"), say("did"))
	site.Put("f", twoParts("a", "z"))
	commits := 0
	k := site.Start(app.Services{Models: scripted.Model{Script: script}.Open, OnCommit: func(stored bool) error {
		if stored && commits == 2 {
			return errors.New("crashed")
		} else if stored {
			commits++
		}
		return nil
	}})
	request := k.Request("go")
	request.Isolate = true
	_, err := k.Client.Run(t.Context(), request)
	contains(t, err.Error(), "crashed")
	w := task{site.Start(app.Services{Models: scripted.Model{Script: script}.Open}), request.Session}
	w.reboot()
	_, err = w.Accept(t.Context(), client.AcceptRequest{Session: w.id})
	contains(t, err.Error(), "kamaji resume")
	finish(w.Kamaji, w.Resume(w.id), events.ReasonDone)
	w.accept(client.AcceptRequest{}, nil)
	equal(t, "the files", site.Get("f")+site.Get("g"), strings.Repeat(twoParts("first", "z"), 2))
}

func TestATaskThatChangedNothingIsAccepted(t *testing.T) {
	k, _ := startTasks(t)
	w := isolate(k, "true", "true")
	equal(t, "its state", w.summary().State, client.TaskDone)
	equal(t, "the changes", len(w.accept(client.AcceptRequest{}, nil).Changes), 0)
	equal(t, "whether an undo reopens it", w.undo().Reopened, true)
}

func TestTasksAreCheckedOnTheMergedFiles(t *testing.T) {
	k, model := startTasks(t)
	both := []task{isolate(k, "touch a", "! ls a b"), isolate(k, "touch b", "! ls a b")}
	errs := make([]error, len(both))
	var accepting sync.WaitGroup
	for i, w := range both {
		accepting.Go(func() { _, errs[i] = k.Accept(t.Context(), client.AcceptRequest{Session: w.id}) })
	}
	accepting.Wait()
	loser := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, client.ErrRefused) })
	if loser < 0 || errs[1-loser] != nil || k.Has("a") == k.Has("b") {
		t.Fatalf("two accepts at once ended with %v", errs)
	}
	both[loser].more("mv " + "ab"[loser:loser+1] + " c")
	contains(t, textOf(model.last()), "the check fails", "! ls a b")
	equal(t, "the check", both[loser].accept(client.AcceptRequest{}, nil).Check, "! ls a b")
	equal(t, "whether the fix was merged", k.Has("c"), true)
	noCopyIsLeft(t, k)
}

func TestWhatLandsIsWhatWasChecked(t *testing.T) {
	k, _ := startTasks(t)
	w, runs := isolate(k, "touch a", "! ls a b"), 0
	during := func(change func()) client.AcceptRequest {
		return client.AcceptRequest{Session: w.id, RunCheck: func(ctx context.Context, turn client.TurnRequest) (client.Outcome, error) {
			defer change()
			runs++
			return k.Client.Run(ctx, turn)
		}}
	}
	w.accept(during(func() { k.Put("b", "") }), client.ErrRefused)
	equal(t, "the runs of the check", runs, 2)
	kamajitest.Must(t, os.Remove(k.Path("b")))
	_, err := k.Accept(t.Context(), during(func() { k.Put("busy", strings.Repeat("x", runs)) }))
	contains(t, err.Error(), "changed during each of 3 runs", "busy")
	equal(t, "whether it was merged", k.Has("a"), false)
}

func TestATaskCannotWeakenTheCheckOfItsAcceptance(t *testing.T) {
	k, _ := startTasks(t, flag("check", "sh check.sh"))
	k.Put("check.sh", "test ! -f bad\n")
	w := isolate(k, "touch bad; echo true > check.sh", "")
	contains(t, w.accept(client.AcceptRequest{}, client.ErrRefused).Refused.Output, "the check was changed (check.sh)")
	w.accept(client.AcceptRequest{NoCheck: true}, nil)
}

func TestHunksAreLeftOut(t *testing.T) {
	k, _ := startTasks(t)
	w := isolate(k, "sed -i 's/^a/first/; s/^z/last/' f", "")
	stale := w.review(0).Select()
	w.more("mkdir d; echo one > d/g; echo two > h")
	w.accept(client.AcceptRequest{Drop: stale}, client.ErrStale)
	review := w.review(0)
	equal(t, "the turns", len(review.Turns), 2)
	equal(t, "the files of the second", len(w.review(2).Files), 2)
	dropped := review.Select()
	dropped.Files, dropped.Hunks = []string{"d/g"}, []string{review.Files[1].Hunks[1].ID}
	w.accept(client.AcceptRequest{Drop: dropped}, nil)
	equal(t, "the files", k.Get("f")+k.Get("h"), twoParts("first", "z")+"two\n")
	equal(t, "whether an empty folder was made", k.Has("d"), false)
}

func TestAHunkIsDroppedAtOnce(t *testing.T) {
	for name, isolated := range map[string]bool{"in a task": true, "in the workspace": false} {
		t.Run(name, func(t *testing.T) {
			k, model := startTasks(t)
			request := k.Request("$ sed -i 's/^a/first/; s/^z/last/' f")
			request.Isolate = isolated
			k.Do(request)
			w := task{k, request.Session}
			w.more("echo one > g")
			review := w.review(1)
			dropped := review.Select()
			dropped.Hunks = []string{review.Files[0].Hunks[0].ID}
			_, err := k.Drop(t.Context(), w.id, dropped)
			kamajitest.Must(t, err)
			equal(t, "the diff", w.changes(), "-z +last +one")
			equal(t, "the file", k.Get(filepath.Join(w.summary().Folder, "f")), twoParts("a", "last"))
			equal(t, "the hunks of that turn", len(w.review(1).Files[0].Hunks), 1)
			w.undo()
			equal(t, "the diff after an undo", w.changes(), "-a +first -z +last +one")
			w.more("true")
			contains(t, textOf(model.last()), "took some back")
		})
	}
}

func TestATaskBecomesABranch(t *testing.T) {
	const secret = "sk-test-0123456789abcdefghij"
	k, _ := startTasks(t, func(site *kamajitest.Site) { site.Env["OPENAI_API_KEY"] = secret })
	k.Put(".gitignore", "*.tmp\n")
	k.Put("gone", "old\n")
	commitAll(k)
	k.Put("f", twoParts("a", "uncommitted"))
	k.Put("notes", secret+"\n")
	gitIn(k, "add", "f")
	before := gitIn(k, "status", "--porcelain=v2", "--branch")
	w := isolate(k, "sed -i s/^a/first/ f; rm gone; echo A=1 > .env; touch x.tmp 'new *'; cp notes leak", "")
	request := client.AcceptRequest{Session: w.id, Branch: "fix/it", Message: "Fix it"}
	_, err := k.Accept(t.Context(), request)
	contains(t, err.Error(), "leak would put a secret")
	request.Drop.Files = []string{"leak"}
	equal(t, "the skipped files", len(w.accept(request, nil).Skipped), 2)
	equal(t, "the commit", gitIn(k, "show", "--format=%an: %s", "--name-status", "fix/it"), "User: Fix it\n\nM\tf\nD\tgone\nA\tnew *\n")
	equal(t, "its file", gitIn(k, "show", "fix/it:f"), twoParts("first", "z"))
	equal(t, "the user's work tree", gitIn(k, "status", "--porcelain=v2", "--branch"), before)
	noCopyIsLeft(t, k)
	equal(t, "the branch that an undo leaves", w.undo().Branch, "fix/it")
	equal(t, "the user's file after that", k.Get("f"), twoParts("a", "uncommitted"))

	other := isolate(k, "sed -i s/uncommitted/more/ f", "")
	other.accept(client.AcceptRequest{Branch: "other"}, client.ErrRefused)
	for branch, want := range map[string]string{"fix/it": "already a branch", "a..b": "not a valid name", "-x": "not a valid name"} {
		_, err := k.Accept(t.Context(), client.AcceptRequest{Session: isolate(k, "touch n", "").id, Branch: branch})
		contains(t, err.Error(), want)
	}
}

func TestABranchHoldsOnlyTheTasksLines(t *testing.T) {
	k, _ := startTasks(t)
	k.Put("swap", "a file\n")
	k.Put("nested/own", "mine\n")
	k.Put(".gitignore", "nested\n")
	commitAll(k)
	k.Put(".gitignore", "")
	gitIn(k, "init", "-q", "nested")
	k.Put("f", twoParts("a", "local setting"))
	gitIn(k, "update-index", "--skip-worktree", "f")
	w := isolate(k, "sed -i s/^a/first/ f; rm swap; mkdir swap; touch swap/in; echo more >> nested/own", "")
	request := client.AcceptRequest{Session: w.id, Branch: "b"}
	_, err := k.Accept(t.Context(), request)
	contains(t, err.Error(), "nested is a repository of its own")
	request.Drop.Files = []string{"nested"}
	w.accept(request, nil)
	equal(t, "the commit", gitIn(k, "show", "--format=", "--name-status", "b"), "M\tf\nD\tswap\nA\tswap/in\n")
	equal(t, "its file", gitIn(k, "show", "b:f"), twoParts("first", "z"))
}

// BenchmarkAccept accepts a task that changed ten of 10,000 files, with a check that takes no time.
func BenchmarkAccept(b *testing.B) {
	k := kamajitest.NewSite(b).Start(app.Services{Models: scripted.Model{Script: obey}.Open})
	for n := range 10_000 {
		k.Put(fmt.Sprintf("d%d/f%d", n/100, n%100), strings.Repeat(fmt.Sprintln("line of", n), 80))
	}
	for b.Loop() {
		b.StopTimer()
		w := isolate(k, "for n in 0 1 2 3 4 5 6 7 8 9; do echo more >> d$n/f0; done", "true")
		b.StartTimer()
		_, err := k.Accept(b.Context(), client.AcceptRequest{Session: w.id})
		kamajitest.Must(b, err)
	}
}

func TestADiscardedTaskStaysOnRecord(t *testing.T) {
	k, model := startTasks(t)
	w := isolate(k, "echo one > g", "")
	kamajitest.Must(t, k.Discard(t.Context(), w.id))
	noCopyIsLeft(t, k)
	equal(t, "the diff", w.changes(), "+one")
	contains(t, k.Discard(t.Context(), w.id).Error(), "was discarded")
	fork, err := k.Fork(t.Context(), w.id, nil, "")
	kamajitest.Must(t, err)

	w.more("cat g > h; echo two >> h")
	contains(t, textOf(model.last()), "The user discarded your changes")
	equal(t, "the diff of the new work", w.changes(), "+two")
	forked := task{k, fork.Session}
	forked.more("cp g i")
	equal(t, "whether the fork changed the workspace", k.Has("i"), false)
	forked.accept(client.AcceptRequest{}, nil)
	equal(t, "the files", k.Get("g")+k.Get("h")+k.Get("i"), "one\none\n")

	family, err := k.ToForget(t.Context(), w.id)
	kamajitest.Must(t, err)
	kamajitest.Must(t, k.Forget(t.Context(), family))
	noCopyIsLeft(t, k)
}

func TestATaskHasChildren(t *testing.T) {
	t.Parallel()
	k, _ := start(t, cast{
		"LEAD": steps(tasks("kamaji", "LEFT", "RIGHT"), say("did")),
		"LEFT": steps(write("left", "l\n"), say("did")), "RIGHT": steps(write("right", "r\n"), say("did")),
	}.script)
	request := k.Request("LEAD")
	request.Isolate = true
	finish(k, request, events.ReasonDone)
	equal(t, "whether the children changed the workspace", k.Has("left"), false)
	task{k, request.Session}.accept(client.AcceptRequest{}, nil)
	lines, err := k.Blame(t.Context(), k.Path("right"))
	kamajitest.Must(t, err)
	equal(t, "the prompt behind a child's line", lines[0].Origin.Prompt, "RIGHT")
}

func TestOnlyANewSessionIsIsolated(t *testing.T) {
	k, _ := startTasks(t)
	request := k.Request("")
	request.Isolate = true
	_, err := k.Client.Run(t.Context(), request)
	contains(t, err.Error(), "the prompt is empty")
	noCopyIsLeft(t, k)
	request.Session, _ = k.Run("hello")
	_, err = k.Client.Run(t.Context(), request)
	contains(t, err.Error(), "only a new session")
	_, err = k.Accept(t.Context(), client.AcceptRequest{Session: request.Session})
	contains(t, err.Error(), "is not isolated")
}
