package history_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/workspace/history"
)

func callOf(id string) protocol.CallRef { return protocol.CallRef{Session: "s", Call: id} }

// startJob returns the channel to close when the job ends.
func (r *rig) startJob() chan struct{} {
	ended := make(chan struct{})
	r.History.Begin(r.ctx, history.Call{CallRef: callOf("start"), Workspace: r.Workspace}).EndInJob(r.ctx,
		history.Job{ID: "j", Ended: ended})
	r.History.Recorded(callOf("start"))
	return ended
}

func (r *rig) collect(call string) string {
	return pathsOf(r.History.CollectJob(r.ctx, r.Workspace, callOf(call), history.Job{ID: "j"}).Changes)
}

func TestWhatChangesAfterAJobHasEndedIsNotItsOwn(t *testing.T) {
	r := newRig(t, "true")
	ended := r.startJob()
	r.Put("by-the-job", "a")
	close(ended)
	kamajitest.Eventually(t, "the note of its end", func() bool {
		notes, _ := filepath.Glob(filepath.Join(r.Home, "history", "*", "ended-1", "*"))
		return len(notes) > 0
	})
	r.Put("by-the-user", "a")
	equal(t, r.collect("wait"), "by-the-job?")
	equal(t, r.collect("wait"), "by-the-job?") // as when the call runs again after a crash
	equal(t, r.collect("later"), "")
}

func TestAnotherProcessFindsWhatAJobChanged(t *testing.T) {
	r := newRig(t, "true")
	r.startJob()
	r.Put("by-the-job", "a")
	equal(t, r.another(nil).collect("wait"), "by-the-job?")
}

func TestAnUndoNamesAJobThatNothingWatches(t *testing.T) {
	r := newRig(t, "true")
	session := r.turn("", "go", write("f", "x"), scripted.Use("shell_execute", `{"command": "sleep 600; touch late", "background": true}`))
	report := r.undo(session)
	contains(t, fmt.Sprint(report.Shortfall(), report.LeftOut), "incomplete", "went on to write")
}
