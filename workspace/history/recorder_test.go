package history_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/workspace/history"
)

// A command and the user take turns through files in .git, which history never records.
const (
	invite    = "; touch .git/invited; "
	awaitUser = "; until [ -e .git/saved ]; do sleep 0.01; done; rm .git/saved; "
	pause     = invite + ":" + awaitUser
)

// beside runs a turn, and the user's script when a command invites it and has been recorded so far.
func (r *rig) beside(user, session, prompt string, replies ...events.ModelReplied) string {
	r.t.Helper()
	r.script(prompt, replies...)
	request, ended := r.Request(prompt), make(chan error, 1)
	if session != "" {
		request.Session = session
	}
	go func() {
		_, err := protocol.RunTurn.Call(r.ctx, r.Bus, request)
		ended <- err
	}()
	kamajitest.Eventually(r.t, "the command", func() bool {
		return len(ended) > 0 || r.Has(".git/invited") && r.History.Settled(r.Workspace, request.Session)
	})
	if !r.Has(".git/invited") {
		r.t.Fatalf("the command did not get there: %+v", r.results(request.Session))
	}
	r.sh("rm .git/invited; " + user + "; touch .git/saved")
	must(r.t, <-ended)
	return request.Session
}

// undoUnasked is an undo that takes back only what is known to be the agent's.
func (r *rig) undoUnasked(session string) history.Report {
	r.t.Helper()
	report, err := r.History.Undo(r.ctx, history.Request{Session: session})
	if err != nil {
		r.t.Fatalf("undo: %v: %s %+v", err, pathsOf(report.Inferred()), report.Conflicts)
	}
	must(r.t, report.Shortfall())
	return report
}

func TestWhatTheUserSavesDuringASandboxedCommandStays(t *testing.T) {
	r := newSandboxedRig(t, gitInit+"seq 9 > early; seq 9 > late; echo old > notes; echo old > gone")
	session := r.beside(replace+"r 8 user early; r 8 user late; echo user >> notes; rm gone; echo user > new", "", "go",
		shell("sed -i s/1/agent/ early"+pause+"sed -i s/1/agent/ late"))
	contains(t, r.diff(session), "+agent", "NOT user", "NOT gone")
	contains(t, r.blame("early"), "agent:go", "user:-")
	equal(t, pathsOf(r.undoUnasked(session).Changes), "early late")
	equal(t, r.sh("cat early late notes new | xargs; ls | xargs"),
		"1 2 3 4 5 6 7 user 9 1 2 3 4 5 6 7 user 9 old user user\nearly late new notes\n")
	r.rederives(session)
}

func TestEveryWayToWriteIsRecorded(t *testing.T) {
	const setUp = gitInit + `printf 'local.db\ndata/\nkept.log\nnode_modules/\nbuild/\ndist/\n*.d\n' > .gitignore; ` +
		`mkdir -p src/deep data/target dist private; chmod 700 private; echo d > dist/d
		 echo a > src/a; echo b > src/deep/b; echo k > kept.log
		git add -f .; git commit -qm one; echo mine > kept.log; echo db > local.db; echo csv > data/in.csv; ln -s data/in.csv link
		echo y > data/target/y; echo k > data/keys.test; mkdir conf.d; echo c > conf.d/c; echo mine >> dist/d`
	for _, command := range []string{
		"git clean -fdx", "echo x > local.db; echo x >> data/in.csv; echo x > kept.log", "echo x > link", "truncate -s 1 local.db",
		"mv local.db /tmp/; mv data /tmp/", "mv data other", "mv src data/src", "mv local.db data/in.csv", "rm -rf ./*", "find . -delete",
		`rm -rf "$PWD"`, "chmod -R go-rwx data src", "ln local.db hard; echo x >> hard",
		"cd src/deep && echo x > ../../local.db", "exec 3<>local.db; echo x >&3",
		"dd if=/dev/zero of=local.db bs=1 count=1 conv=notrunc", "tar cf /tmp/t src; tar xf /tmp/t -C data",
		"mkdir node_modules; mv local.db data node_modules/",
		"echo src >> .gitignore; rm -r src", "mv build/notes notes", "mv build out", "git rm -rq --cached dist; rm -r dist",
		"cp -a private/. src/",
		"ln -sfn src link; cp -r src copy",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			r := newSandboxedRig(t, setUp)
			if strings.HasPrefix(command, "mv build") {
				r.Put("build/notes", "by hand")
			}
			before, head := r.files(), r.sh("git rev-parse HEAD")
			session := r.turn("", "go", shell("("+command+"); touch ran"))
			equal(t, r.Has("ran"), true)
			r.undoUnasked(session)
			must(t, os.RemoveAll(r.Path("node_modules")))
			before.expect(t, "after the undo", r.files())
			equal(t, r.sh("git fsck 2>&1; git rev-parse HEAD"), head)
		})
	}
}

func TestALargeIgnoredFileComesBackAndStaysOutOfTheLedger(t *testing.T) {
	r := newSandboxedRig(t, gitInit+"echo '*.bin' > .gitignore; head -c 17000000 /dev/zero > big.bin")
	r.Put("model.bin", noise(1, 2<<20))
	sums := r.sh("cksum *.bin")
	r.undoUnasked(r.turn("", "go", shell("rm big.bin; echo x > model.bin")))
	equal(t, r.sh("cksum *.bin"), sums)
	equal(t, r.stored("bus") < 1<<20, true)
}

func TestAFileThatCannotBeKeptIsNotDestroyed(t *testing.T) {
	r := newSandboxedRig(t, gitInit+"echo data > .gitignore")
	r.Put(filepath.Join(r.Home, "config.toml"), "history-mb = 2")
	r = r.another(nil)
	r.Put("data", noise(0, 3<<20))
	result := r.results(r.turn("", "go", shell("rm data")))[0]
	contains(t, result.Output, "data was left as it is", "history-mb")
	equal(t, r.Get("data") == noise(0, 3<<20), true)
}

func TestWhatCanBeMadeAgainIsOnlyNamed(t *testing.T) {
	r := newSandboxedRig(t, gitInit+"echo node_modules > .gitignore")
	report := r.undoUnasked(r.turn("", "go", shell("mkdir -p node_modules/p; echo x > node_modules/p/i; echo x > lock")))
	equal(t, pathsOf(report.Changes), "lock")
	contains(t, fmt.Sprint(report.LeftOut), "node_modules it is installed or built")
}

func TestWhatAJobWritesAfterTheTurnIsItsSessions(t *testing.T) {
	r := newSandboxedRig(t, gitInit+"echo old > f")
	session := r.turn("", "go", scripted.Use("shell_execute",
		`{"command": "until [ -e .git/saved ]; do sleep 0.01; done; echo job >> f; sleep 600", "background": true}`))
	r.sh("echo user > mine; touch .git/saved")
	kamajitest.Eventually(t, "the job", func() bool { return r.Get("f") != "old\n" })
	contains(t, r.diff(session), "+job", "NOT user")
	equal(t, r.blame("f"), "old:- job:go")
	equal(t, pathsOf(r.undoUnasked(session).Changes), "f")
	equal(t, r.Get("f")+r.Get("mine"), "old\nuser\n")
	r.turn(session, "more", shell("touch g"))
	equal(t, r.diff(session), "diff --git a/g b/g\nnew file mode 100644\n")
	r.rederives(session)
}

func TestACallThatFailsClaimsNothingOfTheUsers(t *testing.T) {
	r := newSandboxedRig(t, gitInit+"mkdir d; echo old > d/e")
	session := r.beside("echo user > a; echo user > b; mkdir c; echo user > d/e", "", "go",
		shell("rm -f a; mv absent b; rmdir c; echo agent > f; mv f d"+pause))
	equal(t, pathsOf(r.undoUnasked(session).Changes), "d/f")
}

func TestWhatOthersMayHaveWrittenInAnOpenFileIsInferred(t *testing.T) {
	r := newSandboxedRig(t, gitInit+"echo old > db; echo old > notes; echo old > log")
	r.script("go", shell("exec 3<>db 4>>notes 5>>log; sleep 2.5"+pause+"echo agent >&5"))
	request, ended := r.Request("go"), make(chan protocol.Outcome)
	go func() { ended <- r.Do(request) }()
	kamajitest.Eventually(t, "the command", func() bool { return r.Has(".git/invited") })
	r.sh("echo user >> db; sed -i s/old/user/ notes; touch .git/saved")
	<-ended
	report, err := r.History.Undo(r.ctx, history.Request{Session: request.Session})
	equal(t, errors.Is(err, history.ErrInferred), true)
	equal(t, pathsOf(report.Changes), "db? log notes?")
}

func TestWhatNoUndoCouldBringBackIsRefused(t *testing.T) {
	r := newSandboxedRig(t, gitInit+`echo a > a; git add a; git commit -qm one; git branch side; echo user >> a; `+
		`git stash -q; echo x > "$(printf 'odd\377')"`)
	const state = "git stash list; git branch; git reflog; cat odd*"
	before := r.sh(state)
	r.Put("tidy.sh", "git stash clear; git branch -D side; git reflog expire --expire=now --all; rm odd*")
	result := r.results(r.turn("", "go", shell("sh tidy.sh")))[0]
	contains(t, result.Output, "must be in the command itself", "not UTF-8")
	equal(t, r.sh(state), before)
}

func TestAProtectedFileThatAJobWritesStaysOutOfTheLedger(t *testing.T) {
	r := newSandboxedRig(t, gitInit+"true")
	r.Put("job.sh", "until [ -e .git/saved ]; do sleep 0.01; done; echo private$((6*7)) > terraform.tfvars; touch done; sleep 600")
	session := r.turn("", "go", scripted.Use("shell_execute", `{"command": "sh job.sh", "background": true}`))
	r.sh("touch .git/saved")
	kamajitest.Eventually(t, "the job", func() bool { return r.Has("done") })
	other := r.another(nil)
	contains(t, other.diff(session), "terraform.tfvars", "NOT private42")
	other.undo(session)
	equal(t, r.onDisk("private42"), false)
}
