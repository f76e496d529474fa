package history_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/workspace/history"
)

func TestUndoKeepsEveryoneElsesWorkAndTellsTheAgent(t *testing.T) {
	r := newRig(t, gitInit+`printf 'a\r\nb\r\nc\r\nd' > f; echo old > gone; git add .; git commit -qm one; `+
		`echo x >> gone; git stash -q; echo staged > s; git add s`)
	gitState := func() string { return r.sh("cat .git/index .git/HEAD .git/refs/heads/* .git/refs/stash | cksum") }
	untouched := gitState()
	session := r.turn("", "mine", shell(`printf 'A\r\nb\r\nc\r\nd' > f; rm gone; mkdir -p made/deep; touch made/deep/x`))
	r.turn("", "theirs", shell(`printf 'A\r\nB\r\nc\r\nd' > f`))
	r.sh(`printf 'A\r\nB\r\nc\r\nD' > f; chmod 755 f; echo user > made/notes`)
	report := r.undo(session)
	equal(t, pathsOf(report.Changes), "f? gone? made/deep? made/deep/x?")
	equal(t, r.files()["f"], "-rwxr-xr-x a\r\nB\r\nc\r\nD")
	equal(t, r.Get("gone")+r.Get("made/notes"), "old\nuser\n")
	equal(t, gitState(), untouched)
	r.turn(session, "and now?")
	contains(t, r.model.lastRequest, "took back", "create gone")
	r.redo(session)
	equal(t, r.Get("f"), "A\r\nB\r\nc\r\nD")
	r.rederives(session)
	if _, err := r.History.Redo(r.ctx, history.Request{Session: session}); !errors.Is(err, history.ErrNothing) {
		t.Fatal(err)
	}
}

func TestAConflictChangesNothing(t *testing.T) {
	for name, c := range map[string]struct{ agent, user, path string }{
		"the same line":          {"echo two > d/f", "echo three > d/f", "d/f"},
		"a new file, edited":     {"echo new > g", "echo more >> g", "g"},
		"edited, then deleted":   {"echo two > d/f", "rm d/f", "d/f"},
		"deleted, then made":     {"rm d/f", "echo other > d/f", "d/f"},
		"its folder is a link":   {"rm d/f", "rmdir d; ln -s ../user d", "d/f"},
		"a folder with new work": {"rm d/f; mkdir d/f", "touch d/f/mine", "d/f"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "mkdir d; echo one > d/f")
			session := r.turn("", "go", shell(c.agent+"; touch other"))
			r.sh(c.user)
			before, recorded := r.files(), len(r.Events(session))
			report, err := r.History.Undo(r.ctx, history.Request{Session: session, TakeInferred: true})
			if !errors.Is(err, history.ErrConflict) || len(report.Conflicts) != 1 || report.Conflicts[0].Path != c.path {
				t.Fatalf("%v: %+v", err, report)
			}
			before.expect(t, "after a conflict", r.files())
			equal(t, len(r.Events(session)), recorded)
			_, err = r.History.Undo(r.ctx, history.Request{Session: session, Keep: []string{c.path}, TakeInferred: true})
			must(t, err)
			delete(before, "other")
			before.expect(t, "with the path left out", r.files())
			contains(t, r.diff(session), c.path, "NOT other")
		})
	}
}

func TestUndoToAnEventAndDryRun(t *testing.T) {
	r := newRig(t, "")
	session := r.turn("", "go", write("a", "1"), write("b", "2"), write("deep/c", "3"))
	r.turn(session, "a turn that changes nothing")
	request := history.Request{Session: session, DryRun: true}
	for _, event := range r.Events(session) {
		if event.Type == "tool.finished" && request.After == 0 {
			request.After = event.Seq
		}
	}
	report, err := r.History.Undo(r.ctx, request)
	must(t, err)
	equal(t, pathsOf(report.Changes)+r.Get("b"), "b deep deep/c2")
	request.DryRun = false
	_, err = r.History.Undo(r.ctx, request)
	must(t, err)
	equal(t, len(r.files()), 1)
	for _, wrong := range []history.Request{{Session: session, After: 999}, {Session: session, Keep: []string{"typo"}}} {
		if _, err := r.History.Undo(r.ctx, wrong); !errors.As(err, &bus.InvalidError{}) {
			t.Fatalf("%+v: %v", wrong, err)
		}
	}
	equal(t, pathsOf(r.undo(session).Changes), "a")
}

func TestWhatCannotBeUndoneIsNamed(t *testing.T) {
	r := newRig(t, gitInit+`printf '*.log\nbuild/\n' > .gitignore; mkdir build; echo old > build/kept`)
	outside := filepath.Join(r.Env["HOME"], "outside")
	session := r.turn("", "go", shell("touch build/new; git add .; git commit -qm x"), write(outside, "x"), write("build/kept", "new"))
	report := r.undo(session)
	contains(t, fmt.Sprint(report.LeftOut), "build ignored", outside+" outside")
	equal(t, report.Commands, 1)
	equal(t, r.Get("build/kept"), "old\n") // an edit names its file, so it is kept although ignored
}

func TestAKeyIsNeverStoredAndNoMaskIsRestored(t *testing.T) {
	r := newRig(t, "printf 'KEY="+key+"\\nA=1\\n' > env; cp env big; seq 9000 >> big")
	before := r.files()
	session := r.turn("", "go", shell("echo B=2 >> env; rm big"))
	contains(t, r.diff(session), "+B=2", "NOT "+key)
	r.undo(session)
	before.expect(t, "after the undo", r.files())
	equal(t, r.onDisk(key), false)
	r.redo(session)
	after := r.files()
	r.Env["OPENAI_API_KEY"] = "sk-rotated-0123456789abcdef"
	if _, err := r.another(nil).History.Undo(r.ctx, history.Request{Session: session, DryRun: true}); err != nil {
		t.Fatalf("with another key and the snapshots: %v", err)
	}
	must(t, os.RemoveAll(filepath.Join(r.Home, "history")))
	report, err := r.another(nil).History.Undo(r.ctx, history.Request{Session: session, TakeInferred: true})
	if !errors.Is(err, history.ErrConflict) || len(report.Conflicts) != 2 {
		t.Fatalf("%v: %+v", err, report)
	}
	after.expect(t, "with another key", r.files())
}

func TestUndoNeedsOnlyTheLedger(t *testing.T) {
	r := newRig(t, "for n in $(seq 40); do seq $n 900 > small$n; done; seq 90000 > large")
	before := r.files()
	session := r.turn("", "go", shell("rm small* large"))
	blobs := map[string]bool{}
	for _, blob := range events.BlobsOf(r.results(session)[0]) {
		blobs[blob.Hash] = true
	}
	equal(t, len(blobs), 2) // the large file, and one for all the small ones that the event has no room for
	must(t, os.RemoveAll(filepath.Join(r.Home, "history")))
	r.undo(session)
	before.expect(t, "after the undo", r.files())
}

func TestReadsLeaveNoTraceAndSmallFilesNeedNoBlob(t *testing.T) {
	r := newRig(t, "echo x > f")
	session := r.turn("", "look", scripted.Use("view", object("file_path", "f")), shell("cat f"))
	equal(t, r.Has(filepath.Join(r.Home, "history")), false)
	r.turn(session, "change", shell("echo y >> f"))
	result := r.results(session)[2]
	equal(t, len(result.Bodies), 2)
	equal(t, len(events.BlobsOf(result)), 0)
}

func TestACallRunsEvenIfNoHistoryCanBeKept(t *testing.T) {
	r := newRig(t, "")
	r.Put(filepath.Join(r.Home, "history"), "a file in the way")
	result := r.results(r.turn("", "go", shell("echo ran > f")))[0]
	equal(t, r.Get("f"), "ran\n")
	contains(t, fmt.Sprint(result.LeftOut), "no history could be kept")
}

func TestTheStateFolderIsNeverRecorded(t *testing.T) {
	r := newRig(t, "")
	r.Env["KAMAJI_HOME"] = r.Path("sub/state")
	r = r.another(nil)
	result := r.results(r.turn("", "go", shell("echo a > sub/f; echo out")))[0]
	equal(t, pathsOf(result.Changes)+fmt.Sprint(result.LeftOut), "sub/f?[]")
}

func TestAnotherProcessesEditDuringACommandIsNotTheCommands(t *testing.T) {
	r := newRig(t, `printf 'a\nb\nc\n' > f`)
	other, gate := r.another(nil), filepath.Join(r.Env["HOME"], "gate")
	r.script("long", shell(`printf 'A\nb\nc\n' > f; touch began; until [ -e `+gate+` ]; do sleep 0.01; done; echo end >> f`))
	request, ended := r.Request("long"), make(chan error)
	go func() {
		_, err := protocol.RunTurn.Call(r.ctx, r.Bus, request)
		ended <- err
	}()
	kamajitest.Eventually(t, "the command", func() bool { return r.Has("began") })
	if _, err := other.History.Undo(r.ctx, history.Request{Session: request.Session, TakeInferred: true}); !errors.Is(err, ledger.ErrBusy) {
		t.Fatal(err)
	}
	other.turn("", "short", write("theirs", "x"), view("f"), write("f", "A\nb\nC\nd\n"))
	r.Put(gate, "")
	must(t, <-ended)
	r.undo(request.Session)
	equal(t, r.Get("f")+r.Get("theirs"), "a\nb\nC\nd\nx")
	equal(t, r.Has("began"), false)
}

// cutOff ends a process during a command, and returns the session and a new process.
func cutOff(r *rig) (string, *rig) {
	r.script("go", shell("echo two > f; touch began; sleep 600"))
	request, ended := r.Request("go"), make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = protocol.RunTurn.Call(r.ctx, r.Bus, request)
	}()
	kamajitest.Eventually(r.t, "the command", func() bool { return r.Has("began") })
	// A kill leaves the note as it is now.
	notes, _ := filepath.Glob(filepath.Join(r.Home, "history/*/running-1/*"))
	note, recorded := r.Get(notes[0]), r.Events(request.Session)
	r.Close()
	<-ended
	concluded := strings.Replace(notes[0], "running-1", "ended-1", 1)
	kamajitest.Eventually(r.t, "the worker to end", func() bool { return r.Has(concluded) })
	r.History.Recover(r.ctx, r.Workspace,
		protocol.CallRef{Session: request.Session, Call: kamajitest.Of[events.ToolStarted](recorded)[0].Call}) // waits for it
	must(r.t, os.Remove(concluded))
	r.Put(notes[0], note+"\n"+object("alive", time.Now().Format(time.RFC3339))+"\n"+`{"others":[{"torn`)
	next := r.another(nil)
	kamajitest.Eventually(r.t, "the session to be free", func() bool { return next.summary(request.Session).Status == ledger.Interrupted })
	return request.Session, next
}

func TestACommandCutOffByACrashIsRecordedOnResume(t *testing.T) {
	session, r := cutOff(newRig(t, "echo one > f"))
	r.turn("", "meanwhile", shell("echo x > theirs"))
	r.Do(protocol.TurnRequest{Session: session, Resume: true})
	result := r.results(session)[0]
	equal(t, result.Status, events.StatusUnknown)
	equal(t, pathsOf(result.Changes), "began? f?")
	r.undo(session)
	equal(t, r.Get("f")+r.Get("theirs"), "one\nx\n")
}

func TestWhatChangedLongAfterACrashIsNotTheCommands(t *testing.T) {
	session, r := cutOff(newRig(t, "echo one > f"))
	notes, _ := filepath.Glob(filepath.Join(r.Home, "history/*/running-1/*"))
	r.Put(notes[0], r.Get(notes[0])+"\n"+`{"alive":"2001-01-01T00:00:00Z"}`)
	r.Do(protocol.TurnRequest{Session: session, Resume: true})
	result := r.results(session)[0]
	equal(t, pathsOf(result.Changes), "")
	contains(t, fmt.Sprint(result.LeftOut), "f changed after Kamaji had stopped")
}

func TestUndoEndsATurnThatACrashLeftOpen(t *testing.T) {
	session, r := cutOff(newRig(t, "echo one > f"))
	report, err := r.History.Undo(r.ctx, history.Request{Session: session, DryRun: true})
	must(t, err)
	equal(t, pathsOf(report.Changes), "began? f?")
	equal(t, r.summary(session).Status, ledger.Interrupted)
	r.undo(session)
	equal(t, r.Get("f"), "one\n")
	equal(t, r.summary(session).Status, ledger.Idle)
	r.turn(session, "next")
	r.rederives(session)
}

func TestUndoTakesBackWhatEndedBeforeACrashAndRemovesItsCopies(t *testing.T) {
	r := newRig(t, "echo one > f")
	copies := func() []string {
		found, _ := filepath.Glob(filepath.Join(r.Home, "copies/*/*/copy-1.json"))
		return found
	}
	crashing := r.another(func(bool) error {
		if len(copies()) > 0 {
			return errors.New("crashed")
		}
		return nil
	})
	r.script("go", view("f"), write("f", "two\n"), tasks("left", "right"))
	request := crashing.Request("go")
	if _, err := protocol.RunTurn.Call(r.ctx, crashing.Bus, request); err == nil || len(copies()) == 0 {
		t.Fatalf("got %v, and the copies %v", err, copies())
	}
	r.undo(request.Session)
	equal(t, r.Get("f"), "one\n")
	equal(t, len(copies()), 0)
}

func TestAnUndoThatWasRecordedIsNotRolledBack(t *testing.T) {
	r := newRig(t, "echo one > f")
	session := r.turn("", "go", shell("echo two > f"))
	var path, journal string
	r.History.OnWrite(func() {
		paths, _ := filepath.Glob(filepath.Join(r.Home, "history/*/journal*"))
		path, journal = paths[0], r.Get(paths[0])
	})
	r.undo(session)
	r.Put(path, journal) // as a crash just after the commit leaves it
	r.another(nil).turn("", "other", shell("touch g"))
	equal(t, r.Get("f"), "one\n")
	equal(t, r.Has(path), false)
}

func TestARollBackKeepsWhatTheUserDidSince(t *testing.T) {
	r := newRig(t, `printf '1\n2\n' > a; cp a b`)
	session := r.turn("", "go", shell(`printf 'one\n2\n' > a; cp a b`))
	equal(t, crashes(r.History, 1, func() { r.undo(session) }), true)
	r.sh("echo 3 >> a; echo 3 >> b")
	result := r.results(r.turn("", "other", shell("touch g")))[0]
	equal(t, r.Get("a")+r.Get("b"), "one\n2\n3\none\n2\n3\n")
	equal(t, pathsOf(result.Changes), "g?")
}

func TestForgetErasesSnapshotsThatOnlyItsSessionUsed(t *testing.T) {
	r := newRig(t, "echo untouched > base")
	kept := r.turn("", "keep", shell("echo public > f"))
	r.sh("echo private-1 > draft")
	doomed := r.turn("", "forget", shell("echo private-2 > g"), tasks("child a", "child b"))
	family, _, err := r.Ledger.FindFamily(r.ctx, doomed, r.Workspace)
	must(t, err)
	hash := sha256.Sum256([]byte("private-1\n")) // the content itself is encrypted
	equal(t, r.onDisk(string(hash[:])), true)
	must(t, r.Forget(r.ctx, []ledger.Family{family}))
	equal(t, r.onDisk("private-") || r.onDisk(string(hash[:])), false)
	fork, err := r.History.Fork(r.ctx, history.ForkRequest{Session: r.summary(kept), At: 1, Dir: r.Home + "-fork"})
	must(t, err)
	equal(t, fork.Guessed, false)
	equal(t, len(filesIn(t, fork.Workspace)), 1)
	session := r.turn("", "again", shell("rm draft"))
	r.undo(session)
	equal(t, r.Get("draft"), "private-1\n")
}

func TestARecordThatNamesPathsOutsideIsNotFollowed(t *testing.T) {
	r := newRig(t, gitInit)
	session := r.turn("", "go")
	writer, err := r.Ledger.Claim(r.ctx, session, session, func(ledger.Commit) {})
	must(t, err)
	state := events.FileState{Kind: events.RegularFile, Mode: 0o644, Hash: events.ContentHash([]byte("x"))}
	recorded := events.FileHistory{Bodies: []events.FileBody{{Of: state.Hash, Text: "x"}}}
	for _, path := range []string{"../user/x", filepath.Join(r.Env["HOME"], "x"), ".git/hooks/x", "a/../../user/x", "fine"} {
		recorded.Changes = append(recorded.Changes, events.FileChange{Path: path, Before: state})
	}
	_, err = writer.Stage("kamaji", events.ToolFinished{Call: "c", FileHistory: recorded})
	must(t, err)
	_, err = writer.Commit(r.ctx)
	must(t, err)
	writer.Close()
	equal(t, pathsOf(r.undo(session).Changes), "fine")
}

func TestUndoTakesBackAWholePatch(t *testing.T) {
	r := newRig(t, "echo a > edited; echo b > moved; chmod 755 moved; echo c > deleted")
	before := r.files()
	session := r.turn("", "patch", scripted.Use("apply_patch",
		object("input", "*** Begin Patch\n*** Add File: new/added\n+d\n*** Delete File: deleted\n"+
			"*** Update File: edited\n-a\n+e\n*** Update File: moved\n*** Move to: other/place\n*** End Patch")))
	equal(t, r.results(session)[0].Status, events.StatusOK)
	r.undo(session)
	before.expect(t, "after the undo", r.files())
}

func TestIgnoredFilesComeBackWithoutTheSandboxToo(t *testing.T) {
	r := newRig(t, gitInit+`printf '*.db\ndata/\n*.swp\n' > .gitignore; mkdir -p data/raw; echo 1 > data/raw/in; `+
		`echo 2 > data/top; echo db > local.db; echo 1 > f.swp`)
	before := r.files()
	session := r.turn("", "go", shell("rm data/raw/in; echo junk > data/top; mv local.db backup; echo 2 > f.swp"))
	r.Put("f.swp", "3\n")
	contains(t, fmt.Sprint(r.undo(session).Shortfall()), "f.swp")
	r.Put("f.swp", "1\n")
	before.expect(t, "after the undo", r.files())
}

func TestALossIsToldByItsKindOrByTheReleasedWording(t *testing.T) {
	for left, loss := range map[events.LeftOut]bool{
		{Path: ".git", Reason: "any words", Kind: events.LeftOutGit}:             false,
		{Path: "node_modules", Reason: "any words", Kind: events.LeftOutIgnored}: false,
		{Path: ".env", Reason: "any words", Kind: events.LeftOutIgnored}:         true,
		{Path: ".git", Reason: "git's own commits and branches"}:                 false,
		{Path: "node_modules", Reason: "ignored by git"}:                         false,
		{Path: "out", Reason: "it is installed or built, and can be made again"}: false,
		{Path: "node_modules", Reason: "unreadable"}:                             true,
		{Path: "sub/.git", Reason: "a git repository, which was removed"}:        true,
	} {
		equal(t, history.IsLoss(left), loss)
	}
	r := newRig(t, gitInit+"echo old > f")
	session := r.turn("", "go", shell("git add f; git commit -qm first"))
	equal(t, r.results(session)[0].LeftOut[0].Kind, events.LeftOutGit)
}
