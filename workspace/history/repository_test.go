package history_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/ledger/memory"
	"github.com/kamaji/kamaji/workspace/history"
)

const withSub = gitInit + "mkdir sub; echo hand > sub/f; git add .; git commit -qm one; "

// in starts another process in a folder, which is given from the workspace.
func (r *rig) in(folder string) *rig {
	site, moved := *r.Site, *r
	site.Workspace = filepath.Join(r.Workspace, folder)
	moved.Kamaji = &kamajitest.Kamaji{Site: &site}
	return moved.another(nil)
}

func (r *rig) last() string {
	session, _ := r.Ledger.Find(r.ctx, ledger.Last, r.Workspace)
	return session.ID
}

func (r *rig) recalls(words string) bool {
	hits, err := memory.Search(r.ctx, r.Ledger, memory.Query{Text: words, Workspace: r.Workspace, Limit: 1})
	must(r.t, err)
	return len(hits) > 0
}

func (r *rig) undoHere(session string) error {
	_, err := r.History.Undo(r.ctx, history.Request{Session: session, From: r.Workspace, TakeInferred: true})
	return err
}

func TestHistoryBelongsToTheRepository(t *testing.T) {
	for name, c := range map[string]struct {
		user, folder string
		sameTree     bool
	}{
		"a subfolder":              {"", "sub", true},
		"a renamed folder":         {"mv ../work ../renamed", "../renamed/sub", true},
		"a linked working tree":    {"git commit -qam two; git worktree add -q ../linked", "../linked/sub", false},
		"another clone":            {"git commit -qam two; git clone -q . ../clone", "../clone/sub", false},
		"a new clone in its place": {"git commit -qam two; mv ../work ../old; git clone -q ../old ../work", "sub", true},
		"a shallow clone":          {"git commit -qam two; git clone -q --depth 1 file://$PWD ../clone", "../clone/sub", false},
		"a copy on another disk":   {"cp -R . ../copy; rm -rf ../work", "../copy/sub", false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, withSub)
			session := r.turn("", "zebra", shell("echo agent >> sub/f"))
			r.sh(c.user)
			r = r.in(c.folder)
			equal(t, r.last() == session, c.sameTree)
			equal(t, r.blame("f"), "hand:- agent:zebra")
			equal(t, r.recalls("zebra"), true)
			must(t, r.undoHere(session))
			equal(t, r.Get("f"), "hand\n")
		})
	}
}

func TestACloneKnowsTheSessionThatMadeTheRepository(t *testing.T) {
	r := newRig(t, "")
	r.turn("", "zebra", shell(gitInit), shell("echo agent > f; git add .; git commit -qm one"))
	r.sh("git clone -q . ../clone")
	equal(t, r.in("../clone").blame("f"), "agent:zebra")
}

func TestACloneKnowsASessionByItsRemoteOrItsFiles(t *testing.T) {
	text := strings.Repeat("agent ", 20)
	for name, c := range map[string]struct{ setUp, clone string }{
		"a shallow clone of the same remote": {withSub + "git remote add origin git@example.com:a/b.git",
			"--depth 1 file://$PWD ../clone; git -C ../clone remote set-url origin https://token@example.com/a/b"},
		"before the first commit": {gitInit, ". ../clone; git -C ../clone remote remove origin"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.setUp)
			session := r.turn("", "zebra", write("new", text+"\n"))
			r.sh("git add .; git commit -qm two; git clone -q " + c.clone + "; mkdir ../other; cd ../other; " +
				gitInit + "echo x > new; git add .; git commit -qm other")
			equal(t, r.in("../other").recalls("zebra"), false)
			r = r.in("../clone")
			equal(t, r.blame("new"), text+":zebra")
			must(t, r.undoHere(session))
			equal(t, r.Has("new"), false)
		})
	}
}

func TestARenamedSubfolderKeepsItsSessions(t *testing.T) {
	top := newRig(t, withSub)
	session := top.in("sub").turn("", "zebra", shell("echo agent >> f"))
	top.sh("mkdir deep; git mv sub deep/pkg")
	equal(t, top.blame("deep/pkg/f"), "hand:- agent:zebra")
	moved, err := top.InThisTree(top.ctx, top.summary(session))
	must(t, err)
	equal(t, moved.Workspace, top.Path("deep/pkg"))
	must(t, top.undoHere(moved.ID))
	equal(t, top.Get("deep/pkg/f"), "hand\n")
}

func TestUndoAdvisesNoSwitchToABranchOfAnotherWorkingTree(t *testing.T) {
	r := newRig(t, withSub)
	session := r.turn("", "zebra", shell("echo agent >> sub/f"))
	r.sh("git commit -qam two; git worktree add -q ../linked")
	report, err := r.History.Undo(r.ctx, history.Request{Session: session, From: r.in("../linked").Workspace, TakeInferred: true})
	must(t, err)
	contains(t, report.Head.String(), "another working tree", "NOT git switch")
}

func TestAnotherProjectSharesNoHistory(t *testing.T) {
	r := newRig(t, withSub)
	session := r.turn("", "zebra", shell("echo agent >> sub/f"))
	for _, folder := range []string{"../other", "nested", "../work"} {
		r.sh("[ ! -e " + folder + " ] || { cd ..; mv work old; cd old; }; mkdir " + folder + "; cd " +
			folder + "; " + gitInit + "mkdir sub; printf 'hand\nagent\n' > sub/f; git add .; git commit -qm another")
		other := r.in(folder)
		equal(t, other.last()+other.blame("sub/f"), "hand:- agent:-")
		equal(t, other.recalls("zebra") || !errors.As(other.undoHere(session), &bus.InvalidError{}), false)
	}
}

func TestAnImportWorksInAnotherClone(t *testing.T) {
	from := newRig(t, withSub+"git clone -q . ../pushed; git commit -q --allow-empty -m 'not pushed'")
	session := from.in("sub").turn("", "zebra", shell("echo agent >> f"))
	var exported bytes.Buffer
	_, err := from.Ledger.Export(from.ctx, ledger.Tree(session), &exported)
	must(t, err)
	r := newRig(t, "git clone -q "+from.Workspace+"/../pushed .; echo agent >> sub/f")
	_, err = r.Ledger.Import(r.ctx, &exported)
	must(t, err)
	equal(t, r.last()+r.blame("sub/f"), session+"hand:- agent:zebra")
	must(t, r.undoHere(session))
	equal(t, r.Get("sub/f")+from.Get("sub/f"), "hand\nhand\nagent\n")
}

func TestARecordedPlaceLeadsNowhereElse(t *testing.T) {
	r := newRig(t, withSub+"ln -s ../user link")
	place := r.summary(r.turn("", "go")).Place
	for _, place.Folder = range []string{"../user", ".git/hooks", "link", r.Env["HOME"]} {
		if here, err := (ledger.Summary{Workspace: "/elsewhere", Place: place}).FolderIn(r.ctx, r.Workspace); err == nil {
			t.Errorf("%s led to %s", place.Folder, here)
		}
	}
	// The first release recorded no place.
	here, err := ledger.Summary{Workspace: r.Workspace}.FolderIn(r.ctx, r.Path("sub"))
	must(t, err)
	equal(t, here, r.Workspace)
}

func TestARenamedFolderKeepsItsSnapshotsAndItsConversation(t *testing.T) {
	r := newRig(t, "head -c 17000000 /dev/zero > big; echo early > f")
	session := r.turn("", "first", shell("rm big; echo agent >> f"))
	r.sh("echo later > mine; mv ../work ../renamed")
	r = r.in("../renamed")
	fork := r.fork(session, 1, true)
	equal(t, fmt.Sprint(fork.Guessed, len(filesIn(t, fork.Workspace))), "false 2")
	moved, err := r.InThisTree(r.ctx, r.summary(session))
	must(t, err)
	r.turn(moved.ID, "second")
	contains(t, r.model.lastRequest, "first", "The workspace is now "+r.Workspace)
	again, err := r.InThisTree(r.ctx, r.summary(session))
	must(t, err)
	equal(t, again.ID+r.last(), moved.ID+moved.ID)
	equal(t, r.blame("f"), "early:- agent:first")
	r.rederives(moved.ID)
	must(t, r.undoHere(moved.ID))
	equal(t, r.Has("big"), true)
}

func TestAForkHasTheRepositoryAsItWas(t *testing.T) {
	const state = "git status --short -b; git branch; git log --format=%s; git stash list"
	r := newRig(t, withSub+"echo data/ > .gitignore; mkdir data; echo 1 > data/in; echo s >> sub/f; git stash -q; git add .gitignore")
	before := r.sh(state)
	session := r.turn("", "go", shell("git checkout -qb topic; git stash pop -q; git commit -qam two"))
	between, at := r.sh(state), r.summary(session).Events
	r.sh("git checkout -qb later; git branch -qD main topic; git commit -q --allow-empty -m three; git pack-refs --all")
	equal(t, r.sh("cd "+r.fork(session, 1, true).Workspace+"; "+state+"; cat data/in"), before+"1\n")
	equal(t, r.sh("cd "+r.fork(session, at, true).Workspace+"; "+state), between)
}

func TestUndoNeverSkipsATurnAndTellsWhatItLeft(t *testing.T) {
	r := newRig(t, "printf 'data/\nbuild/\n*.db\n' > .gitignore; mkdir data build; echo old > build/in; sleep 0.03")
	session := r.turn("", "one", write("a", "good"))
	for command, want := range map[string]string{
		"echo junk > build/in":                  "no change of theirs is on record",
		"truncate -s 200M local.db; touch made": `look at "local.db"`,
		"touch build/new made":                  "<nil>",
	} {
		r.turn(session, "two", shell(command))
		contains(t, fmt.Sprint(r.undo(session).Shortfall()), want)
		equal(t, r.Get("a"), "good")
	}
	equal(t, pathsOf(r.undo(session).Changes), "a")
}

func TestACallByHandThatChangedNothingIsSkipped(t *testing.T) {
	r := newRig(t, "")
	latest := func() string {
		id, err := r.History.Latest(r.ctx, r.Workspace)
		must(t, err)
		return id
	}
	session := r.turn("", "one", write("a", "1"))
	r.Tool("shell_execute", "cat a")
	r.Tool("shell_execute", "sh -c true")
	equal(t, latest(), session)
	r.Tool("shell_execute", "touch b")
	equal(t, r.summary(latest()).Kind, events.KindTool)
}
