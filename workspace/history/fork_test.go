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
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/workspace/history"
)

func (r *rig) fork(session string, at uint64, withDir bool) history.Fork {
	r.t.Helper()
	request := history.ForkRequest{Session: r.summary(session), At: at, Fallback: r.Workspace}
	if withDir {
		request.Dir = filepath.Join(r.t.TempDir(), "new", "fork")
	}
	fork, err := r.History.Fork(r.ctx, request)
	must(r.t, err)
	return fork
}

func TestAForkGoesOnFromEveryEvent(t *testing.T) {
	r := newRig(t, "echo base > base")
	session := r.turn("", "one", scripted.Use("shell_execute", object("command", "echo 1 >> f"), "shell_execute",
		object("command", "echo 2 >> f")))
	r.turn(session, "two", shell("echo 3 >> f"))
	content, done := "", 0
	for _, event := range r.Events(session) {
		if event.Type == "tool.finished" {
			done++
			content += fmt.Sprintln(done)
		}
		fork := r.fork(session, event.Seq, true)
		equal(t, r.Get(filepath.Join(fork.Workspace, "f"))+r.Get(filepath.Join(fork.Workspace, "base")), content+"base\n")
		equal(t, r.summary(fork.Session).Status, ledger.Idle)
		r.turn(fork.Session, "another way", shell("touch forked"))
		contains(t, r.model.lastRequest, fork.Workspace)
		r.rederives(fork.Session)
	}
	equal(t, r.Get("f"), "1\n2\n3\n")
	equal(t, r.Has("forked"), false)
}

func TestAForkHasTheUsersFilesOfThatTimeAndItsOwnGit(t *testing.T) {
	r := newRig(t, gitInit+`printf 'node_modules/\nbuild/\n.env\n' > .gitignore; mkdir -p node_modules/p build; `+
		`echo dep > node_modules/p/i; echo e > .env; echo o > build/old; ln -s "$PWD/f" link; git add .; git commit -qm one`)
	session := r.turn("", "one", shell("echo early > f"))
	between := r.summary(session).Events
	r.sh("echo user > mine")
	r.turn(session, "two", shell("echo later > f; sleep 0.03; echo later > build/new"))
	equal(t, r.Has(filepath.Join(r.fork(session, between, true).Workspace, "mine")), false)
	fork := r.fork(session, between+2, true)
	contains(t, fmt.Sprint(fork.LeftOut), "build the part that has been built since")
	equal(t, r.sh("ls "+fork.Workspace+"/build"), "old\n")
	equal(t, r.sh("cd "+fork.Workspace+"; cat f link mine .env node_modules/p/i; echo x > node_modules/p/i; "+
		"git add .; git commit -qm two; git log --format=%s"),
		"early\nearly\nuser\ne\ndep\ntwo\none\n")
	equal(t, r.sh("git log --format=%s; cat node_modules/p/i"), "one\ndep\n")
	r.undo(fork.Session)
	equal(t, r.Has(filepath.Join(fork.Workspace, "f")), false)
	equal(t, r.Get("f"), "later\n")
}

func TestAForkOfASubfolderHasTheWorkingTreeOfThatTime(t *testing.T) {
	const state = "git status --short -b; git log --format=%s; cat ../wip ../later f; ls .."
	r := newRig(t, withSub+"echo 1 | tee wip later gone removed; git add .; git commit -qm two; echo wip >> wip; touch untracked").in("sub")
	before := r.sh(state)
	session := r.turn("", "go", shell("echo agent >> f"))
	r.sh("sleep 0.03; echo 2 > ../later; git rm -q ../gone; git commit -qam three; touch ../new")
	fork := r.fork(session, 1, true)
	equal(t, r.sh("cd "+fork.Workspace+"; "+state), before)
	equal(t, fork.Guesses, history.Guesses{})
}

func TestAForkSaysThatItsRepositoryIsTodays(t *testing.T) {
	r := newRig(t, withSub)
	session := r.turn("", "go", shell("touch g"))
	r.sh("git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now")
	equal(t, r.fork(session, 1, true).Guesses, history.Guesses{GitGuessed: true})
}

func TestAForkInheritsNoGrantAndNoBlame(t *testing.T) {
	r := newRig(t, "")
	session := r.turn("", "one", shell("echo line > f"))
	writer, err := r.Ledger.Claim(r.ctx, session, session, func(ledger.Commit) {})
	must(t, err)
	_, err = writer.Stage("kamaji", events.PermissionDecided{
		Decision: events.AllowSession, By: events.ByUser, Grants: []string{"shell(touch)"},
	})
	must(t, err)
	_, err = writer.Commit(r.ctx)
	must(t, err)
	writer.Close()
	fork := r.fork(session, r.summary(session).Events, false)
	r.script("try", shell("touch g"))
	request := r.Request("try")
	request.Session, request.Settings.Rights.Profile = fork.Session, "ask"
	r.Do(request)
	equal(t, r.Has("g"), false)
	request.Session = session
	r.Do(request)
	equal(t, r.Has("g"), true)
	lines, err := r.History.Blame(r.ctx, r.Path("f"))
	must(t, err)
	equal(t, lines[0].Origin.Session, session)
}

func TestAForkKeepsWhatChildrenChanged(t *testing.T) {
	r := newRig(t, "")
	r.script("child", shell("echo child > f"))
	session := r.turn("", "lead", tasks("child"))
	fork := r.fork(session, r.summary(session).Events, true)
	contains(t, r.diff(fork.Session), "+child")
	r.undo(fork.Session)
	equal(t, len(filesIn(t, fork.Workspace)), 0)
}

func TestAnImportedSessionForksFromTodaysFiles(t *testing.T) {
	from := newRig(t, "echo 0 > f")
	session := from.turn("", "one", shell("seq 9000 > f"))
	at := from.summary(session).Events
	from.turn(session, "two", shell("echo 2 > f; touch g"))
	var exported bytes.Buffer
	_, err := from.Ledger.Export(from.ctx, ledger.Tree(session), &exported)
	must(t, err)
	from.sh(`rm -r "$PWD"`)
	r := newRig(t, "echo here > f; touch g other")
	_, err = r.Ledger.Import(r.ctx, &exported)
	must(t, err)
	fork := r.fork(session, at, true)
	got := filesIn(t, fork.Workspace)
	if !fork.Guessed || len(got) != 2 || !strings.HasSuffix(got["f"], "\n9000\n") {
		t.Fatalf("%+v with %d files", fork, len(got))
	}
}

func TestAForkRefusesWhatWouldLoseWork(t *testing.T) {
	r := newRig(t, "touch mine")
	session := r.summary(r.turn("", "one"))
	for _, request := range []history.ForkRequest{
		{Session: session}, {Session: session, At: 99}, {Session: session, At: 1, Dir: r.Workspace},
		{Session: session, At: 1, Dir: r.Path("mine")},
	} {
		if _, err := r.History.Fork(r.ctx, request); !errors.As(err, &bus.InvalidError{}) {
			t.Fatalf("%+v: %v", request, err)
		}
	}
	equal(t, r.Has("mine"), true)
}
