package toolworkers_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/kamaji/kamaji/events"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/history"
)

// crashDuringPatch approves a patch, makes its first writes as a run would, and
// returns the request of a resume.
func crashDuringPatch(t *testing.T, writes int) (*bench, protocol.RunRequest) {
	b := newBench(t)
	for _, name := range []string{"edited", "moved", "deleted"} {
		b.Put(name, "old\n")
	}
	job, planned := b.plan("apply_patch", "*** Begin Patch\n*** Delete File: deleted\n*** Update File: edited\n old\n+more\n"+
		"*** Update File: moved\n*** Move to: target\n-old\n+new\n*** Add File: added\n+added\n*** End Patch")
	request := protocol.RunRequest{Job: job, Started: b.record(approvalOf(job, planned)), Resumed: true}
	watch := b.History.Begin(t.Context(), history.Call{
		CallRef: protocol.CallRef{Session: job.Session, Call: job.Call.ID}, Workspace: b.Workspace,
		Writes: planned.Effects.Writes, Exact: true,
	})
	t.Cleanup(func() { watch.End(context.Background()) })
	for _, write := range []func(){
		func() { b.Put("edited", "old\nmore\n") },
		func() { b.Put("target", "new\n") },
		func() { b.Put("added", "added\n") },
		func() { kt.Must(t, os.Remove(b.Path("deleted"))) },
	}[:writes] {
		write()
	}
	return b.restarted(), request
}

func TestAResumeFinishesAPatchThatACrashCutOff(t *testing.T) {
	for writes := range 5 {
		t.Run(fmt.Sprint(writes), func(t *testing.T) {
			b, request := crashDuringPatch(t, writes)
			result := b.run(request)
			kt.Expect(t, result, events.StatusOK)
			if got := b.Get("edited") + b.Get("target") + b.Get("added"); got != "old\nmore\nnew\nadded\n" || b.Has("moved") ||
				b.Has("deleted") {
				t.Errorf("the files hold %q", got)
			}
			if len(result.Changes) != 5 || slices.ContainsFunc(result.Changes,
				func(change events.FileChange) bool { return change.Inferred }) {
				t.Errorf("an undo would not take back all of it: %+v", result.Changes)
			}
		})
	}
}

func TestAPatchThatCannotBeFinishedNamesWhatItChanged(t *testing.T) {
	b, request := crashDuringPatch(t, 1)
	b.Put("moved", "the user's\n")
	kt.Expect(t, b.run(request), events.StatusUnknown, "Changed as planned: edited. Not as planned: deleted, target, moved, added.")
	if b.Has("target") || !b.Has("deleted") {
		t.Error("the patch went on")
	}
}
