package history_test

import (
	"path/filepath"
	"testing"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/replay"
	"github.com/kamaji/kamaji/models/scripted"
)

func (r *rig) execute(session string, local bool) replay.Verdict {
	r.t.Helper()
	before, sessions := r.files(), r.sessionCount()
	verdict, err := r.Execute(r.ctx, replay.Recording{Events: r.Events(session), Blob: r.Ledger.Blob, Local: local}, r.Environ())
	must(r.t, err)
	before.expect(r.t, "after a replay", r.files())
	equal(r.t, r.sessionCount(), sessions)
	if left, _ := filepath.Glob(filepath.Join(r.Home, "copies/*/*/state")); len(left) > 0 {
		r.t.Fatal(left)
	}
	return verdict
}

func (r *rig) sessionCount() int {
	sessions, err := r.Ledger.Sessions(r.ctx)
	must(r.t, err)
	return len(sessions)
}

func (r *rig) matches(verdict replay.Verdict, calls int) {
	r.t.Helper()
	if verdict.Difference != nil || verdict.Calls != calls {
		r.t.Fatalf("%d calls matched, then %+v", verdict.Calls, verdict.Difference)
	}
}

func TestExecuteRunsFromTheRecordedStartAndTouchesNothing(t *testing.T) {
	r := newRig(t, "echo steady > in")
	session := r.turn("", "one",
		scripted.Use("view", object("file_path", "in")), write(r.Path("by/absolute"), "x"), shell("echo x >> "+r.Path("count")+"; cat count; pwd; echo took 0.$$s"),
		shell("pwd; seq 200000; pwd; exit 3"), scripted.Use("no_such_tool", "{}"))
	r.sh("echo user >> in")
	r.turn(session, "two", shell("cat in; rm count"))
	r.undo(session)
	r.turn(session, "three", shell("cat count"))
	r.sh("echo changed > in")
	r.matches(r.execute(session, true), 6)
	verdict := r.execute(session, false)
	contains(t, verdict.Difference.Title+verdict.Difference.Diff, "view in", "steady", "changed")
}

func TestExecuteGrantsNothing(t *testing.T) {
	r := newRig(t, "")
	outside := filepath.Join(r.Env["HOME"], "ran")
	session := r.turn("", "one", shell("echo x >> "+outside))
	r.Flags["profile"] = []string{"ask"}
	equal(t, r.another(nil).execute(session, true).Difference.Denied, true)
	equal(t, r.Get(outside), "x\n")
	// Nor is a call that was refused made now.
	refused := r.another(nil).turn("", "two", shell("echo y >> "+outside))
	r.matches(r.execute(refused, true), 0)
	equal(t, r.Get(outside), "x\n")
}

func TestExecuteCoversChildrenAndCallsByHand(t *testing.T) {
	r := newRig(t, "seq 3 > f")
	r.script("left", shell("sed s/1/one/ f > t; mv t f; cat f; pwd"))
	r.script("right", shell("sed s/3/three/ f > t; mv t f; cat f"), view(r.Path("f")))
	r.script("alone", shell("echo four >> f"))
	session := r.turn("", "lead", tasks("left", "right"), tasks("alone"), shell("cat f"))
	r.matches(r.execute(session, true), 5)
	r.Tool("shell_execute", "echo five >> f; cat f")
	r.matches(r.execute(r.summary("last").ID, true), 1)
}

func TestExecuteFindsNoFalseDifferenceInARepository(t *testing.T) {
	for _, folder := range []string{".", "sub"} {
		r := newRig(t, withSub+"printf 'data/\nbuild/\n' > .gitignore; git add .; git commit -qm ignore; mkdir sub/data sub/build; echo 1 > sub/data/in; echo x > sub/build/out; touch -t 202001010000 sub/f")
		r = r.in(folder)
		session := r.turn("", "one",
			shell("git status --short -b; git log; ls -la .; ls -t"), shell("git checkout -b topic; echo a > new; git add new"),
			shell("GIT_COMMITTER_DATE=\"$(($$ + 1000000000)) +0000\" git commit -m two; git log --oneline"), shell("cat $(find . -name in); git show"))
		r.sh("echo user > mine; git add mine; git commit -qm three")
		r.turn(session, "two", shell("git status -sb; git log --oneline; git checkout -q main; git branch -D topic"))
		r.sh("git checkout -qb later; git commit -q --allow-empty -m four")
		r.matches(r.execute(session, true), 5)
	}
}

func TestExecuteRunsTheRecordedCheckAndListsEveryDifference(t *testing.T) {
	r := newRig(t, "")
	outside := filepath.Join(r.Env["HOME"], "outside")
	r.Put(outside, "was\n")
	r.script("go", shell("cat "+outside), scripted.Use("run_check", "{}"), shell("echo again; cat "+outside))
	request := r.Request("go")
	request.Check = &protocol.CheckInput{Command: "echo checked"}
	r.Do(request)
	r.Put(outside, "is\n")
	verdict := r.execute(request.Session, true)
	equal(t, len(verdict.Differences), 2)
	equal(t, *verdict.Difference, verdict.Differences[0])
	contains(t, verdict.Differences[1].Diff, "again", "+is")
}
