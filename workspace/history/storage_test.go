package history_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/history"
)

// stored returns the bytes in a part of the state folder.
func (r *rig) stored(part string) (size int64) {
	_ = filepath.WalkDir(filepath.Join(r.Home, part), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil && !entry.IsDir() {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}

func noise(seed byte, size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return string(content)
}

func (r *rig) damageSnapshots(offset int) {
	packs, _ := filepath.Glob(filepath.Join(r.Home, "history/*/pack-*"))
	pack := []byte(r.Get(packs[0]))
	pack[offset] ^= 1
	must(r.t, os.WriteFile(packs[0], pack, 0o600))
}

func TestAChangeToALongFileCostsLittleAndNeedsOnlyTheLedger(t *testing.T) {
	r := newRig(t, "seq 200000 > log; echo "+key+" >> log; seq 100000 >> log")
	before := r.files()
	session := r.turn("", "first", shell("echo first >> log"))
	start := r.stored(".")
	for n := range 3 {
		r.turn(session, fmt.Sprint("more ", n), shell("echo more >> log"))
	}
	other := r.another(nil).turn("", "in another session", shell("(echo top; cat log) > t; mv t log"))
	if grown := r.stored(".") - start; grown > int64(len(r.Get("log")))/2 {
		t.Fatalf("four short changes took %d bytes", grown)
	}
	equal(t, r.onDisk(key), false)
	must(t, os.RemoveAll(filepath.Join(r.Home, "history")))
	contains(t, r.diff(session), "+first\n+more\n+more\n+more\n")
	r.undo(other)
	_, err := r.History.Undo(r.ctx, history.Request{Session: session, After: 1, TakeInferred: true})
	must(t, err)
	before.expect(t, "after the undo", r.files())
}

func TestALargeFileIsUndoneAndStaysOutOfTheLedger(t *testing.T) {
	r := newRig(t, "head -c 17000000 /dev/zero > big; echo end >> big")
	sum := r.sh("cksum big")
	session := r.turn("", "grow", shell("echo more >> big"))
	r.turn(session, "remove", shell("rm big"))
	contains(t, r.diff(session), "deleted file", "more than 16 MiB")
	equal(t, r.sh("cd "+r.fork(session, 1, true).Workspace+"; cksum big"), sum)
	r.undo(session)
	equal(t, r.sh("tail -c 9 big"), "end\nmore\n")
	r.sh("chmod 600 big")
	r.undo(session)
	equal(t, r.sh("cksum big"), sum)
	equal(t, r.stored("bus") < 1<<20, true)
	r.sh("echo user >> big")
	report, err := r.History.Redo(r.ctx, history.Request{Session: session})
	equal(t, errors.Is(err, history.ErrConflict), true)
	contains(t, fmt.Sprint(report.Conflicts), "too large to merge")
}

func TestDamageNeverEntersTheLedger(t *testing.T) {
	r := newRig(t, "seq 1000 > f; sleep 0.03")
	r.turn("", "first", shell("touch other"))
	r.damageSnapshots(100)
	result := r.results(r.turn("", "go", shell("echo ruined > f")))[0]
	contains(t, fmt.Sprint(result.LeftOut), "f its content was not stored", "damaged")
	equal(t, len(result.Bodies), 1)
}

func TestDamageHealsFromTheWorkspace(t *testing.T) {
	r := newRig(t, "seq 1000 > f; sleep 0.03")
	before, session := r.Get("f"), r.turn("", "first", shell("touch other"))
	r.damageSnapshots(100)
	faults, err := r.History.Verify(r.ctx, "")
	must(t, err)
	contains(t, fmt.Sprint(faults), r.Workspace, "1 stored again", "0 dropped")
	r.turn(session, "go", shell("echo ruined > f"))
	r.undo(session)
	equal(t, r.Get("f"), before)

	r = newRig(t, "seq 1000 > f; sleep 0.03")
	session = r.turn("", "first", shell("touch other"))
	r.damageSnapshots(100)
	equal(t, r.Get(filepath.Join(r.fork(session, 1, true).Workspace, "f")), before)
}

func TestVerifyReportsEveryLoss(t *testing.T) {
	const flip = "printf '\\0\\0\\0\\0' | dd conv=notrunc status=none of="
	for damage, want := range map[string]string{
		"rm history/*/pack-*": "index or pack", "rm history/*/index-1": "index or pack", ": > $(echo history/*/pack-*)": "dropped",
		"rm history.key": "history.key", flip + "history.key": "history.key",
		flip + "$(echo history/*/key-id)": "", "rm -r history": "",
	} {
		t.Run(damage, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "head -c 17000000 /dev/zero > big")
			session := r.turn("", "go", shell("rm big"))
			r.sh("cd ../state; " + damage)
			r = r.another(nil)
			_, _ = r.History.Undo(r.ctx, history.Request{Session: session, DryRun: true}) // the loss is met before it is looked for
			for range 2 {
				faults, err := r.History.Verify(r.ctx, "")
				must(t, err)
				equal(t, len(faults) > 0, want != "")
				contains(t, fmt.Sprint(faults), want)
			}
			report, err := r.History.Undo(r.ctx, history.Request{Session: session, TakeInferred: true})
			equal(t, r.Has("big"), want == "" && damage != "rm -r history")
			if want != "" {
				contains(t, fmt.Sprint(report.Conflicts, err), "snapshots were damaged", "NOT other work")
			}
		})
	}
}

func TestTheOldestSnapshotsGoAtTheLimit(t *testing.T) {
	r := newRig(t, "")
	r.Put(filepath.Join(r.Home, "config.toml"), "history-mb = 2")
	r = r.another(nil)
	var sessions []string
	for n := range byte(10) {
		r.Put("data", noise(n, 300<<10))
		sessions = append(sessions, r.turn("", "go", shell("touch seen"+fmt.Sprint(n))))
		if size := r.stored("history"); size > 2<<20 {
			t.Fatalf("the snapshots take %d bytes", size)
		}
	}
	faults, err := r.History.Verify(r.ctx, "")
	equal(t, fmt.Sprint(faults, err), "[] <nil>")
	equal(t, r.fork(sessions[0], 1, true).Guessed, true)
	equal(t, r.Get(filepath.Join(r.fork(sessions[8], 1, true).Workspace, "data")), noise(8, 300<<10))
	r.Put("huge", noise(0, 3<<20))
	result := r.results(r.turn("", "go", shell("rm huge seen0")))[0]
	equal(t, pathsOf(result.Changes), "seen0?")
	contains(t, fmt.Sprint(result.LeftOut), "huge history is at its limit")
}

func TestABodyThatListsItselfIsRefused(t *testing.T) {
	r := newRig(t, "")
	session := r.turn("", "go")
	writer, err := r.Ledger.Claim(r.ctx, session, session, func(ledger.Commit) {})
	must(t, err)
	state := events.FileState{Kind: events.RegularFile, Mode: 0o644, Hash: events.ContentHash([]byte("x"))}
	_, err = writer.Stage("kamaji", events.ToolFinished{Call: "c", FileHistory: events.FileHistory{
		Changes: []events.FileChange{{Path: "f", Before: state}},
		Bodies:  []events.FileBody{{Of: state.Hash, Parts: []string{state.Hash, state.Hash}}},
	}})
	must(t, err)
	_, err = writer.Commit(r.ctx)
	must(t, err)
	writer.Close()
	contains(t, r.diff(session), "not on record")
}
