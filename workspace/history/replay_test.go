package history_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kamaji/kamaji/agents/replay"
	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
)

func (r *rig) execute(session string, local bool) replay.Verdict {
	r.t.Helper()
	before, sessions := r.files(), r.sessionCount()
	verdict, err := r.Execute(r.ctx, client.Recording{Events: r.Events(session), Blob: r.Ledger.Blob, Local: local}, r.Environ())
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
		scripted.Use("view", object("file_path", "in")), write(r.Path("by/absolute"), "x"),
		shell("echo x >> "+r.Path("count")+"; cat count; pwd; echo took 0.$$s"),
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
		r := newRig(t, withSub+"printf 'data/\nbuild/\n' > .gitignore; git add .; git commit -qm ignore; "+
			"mkdir sub/data sub/build; echo 1 > sub/data/in; echo x > sub/build/out; touch -t 202001010000 sub/f")
		r = r.in(folder)
		session := r.turn("", "one",
			shell("git status --short -b; git log; ls -la .; ls -t"), shell("git checkout -b topic; echo a > new; git add new"),
			shell("GIT_COMMITTER_DATE=\"$(($$ + 1000000000)) +0000\" git commit -m two; git log --oneline"),
			shell("cat $(find . -name in); git show"))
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

func TestExecuteFindsNoFalseDifferenceInWhatVaries(t *testing.T) {
	const setUp = withSub + "echo build/ > .gitignore; echo l > above; git add .; git commit -qm two; git worktree add -q ../linked; " +
		"echo wip >> above; mkdir sub/build; echo built > sub/build/app"
	recordedAndInferred(t, "in a subfolder", setUp, func(t *testing.T, r *rig) {
		r = r.in("sub")
		session := r.turn("", "one",
			shell("git status -s; git branch -vv; cat build/app"), shell("cat ../above"),
			shell("echo x >> f; GIT_AUTHOR_DATE=\"$(date +%N | tr 0 1) +0000\" git stash -q -- f; git stash pop | tail -1"),
			shell("echo took 0.$(date +%N)s > run.log"), shell("cat run.log"), view("run.log"), shell("grep -r took ."))
		r.matches(r.execute(session, true), 7)
	})
}

func TestASecretAboveACopysWorkspaceStaysProtected(t *testing.T) {
	r := newSandboxedRig(t, withSub+"echo hidden > .env").in("sub")
	r.script("left", shell("cat ../.env"), shell("sh -c 'cat ../.e\"\"nv'"), view("../.env"))
	r.script("right", shell("true"))
	session := r.turn("", "lead", tasks("left", "right"))
	contains(t, fmt.Sprint(r.results(session)), "Denied", "NOT hidden\n")
}

func TestExecuteFollowsJobs(t *testing.T) {
	r := newRig(t, "")
	session := r.turn("", "start", scripted.Use("shell_execute",
		`{"command":"echo up; until [ -e go ]; do sleep 0.02; done; echo down | tee last","background":true}`))
	id := r.results(session)[0].Job.ID
	r.turn(session, "end", scripted.Use("shell_job", "{}"), write("go", ""), scripted.Use("shell_job", `{"id":"`+id+`","wait":60}`))
	r.matches(r.execute(session, true), 4)
}

func TestExecuteFindsRealDifferencesInFiles(t *testing.T) {
	r := newRig(t, `printf 'TIMEOUT = "30s"\nSTART = "09:00:00"\n' > conf; echo 1 > in; echo old > log`)
	session := r.turn("", "one", shell("cat conf"), view("conf"), shell("sh -c true; cat conf"),
		shell("cp in out"), shell("[ $(cat in) = 1 ] || touch extra"), shell("echo x >> log"))
	r.sh(`printf 'TIMEOUT = "90s"\nSTART = "17:30:00"\n' > conf; echo 2 > in; rm out; echo other > log`)
	verdict := r.execute(session, false)
	equal(t, len(verdict.Differences), 5)
	for i, want := range []string{"90s", "17:30:00", "90s", "now out", "now extra"} {
		contains(t, verdict.Differences[i].Diff, want)
	}
}
