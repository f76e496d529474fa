package history

import (
	"context"
	"os"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// Job is a command that goes on after its call. It is watched under a note of its
// own, from the snapshot at which the last call that reported on it ended, so that
// what it changes between two calls is found too.
type Job struct {
	ID string
	// Ended is closed when it ends. It is nil if that has been reported.
	Ended <-chan struct{}
}

// followed is a job that this process watches.
type followed struct {
	workspace string
	settled   chan struct{}
}

func (j Job) ref(call protocol.CallRef) protocol.CallRef {
	return protocol.CallRef{Session: call.Session, Call: "job " + j.ID}
}

// CollectJob returns what a job has changed since the last call that reported on it,
// for the result of this one. After a crash it returns what [History.Recover] would.
func (h *History) CollectJob(ctx context.Context, workspace string, call protocol.CallRef, job Job) events.FileHistory {
	own := job.ref(call)
	if !h.site(workspace).noted(own) || h.site(workspace).noted(call) {
		return h.Recover(ctx, workspace, call)
	}
	s, err := h.lock(ctx, workspace)
	if err != nil {
		return unrecorded(err)
	}
	defer s.unlock()
	if !s.noted(own) { // another call has just taken the last of it
		return events.FileHistory{}
	}
	begun, _ := s.readNote(own) // settling it reports a failure
	found, err := s.settleJob(ctx, own)
	if err != nil {
		s.dropNote(own)
		return unrecorded(err)
	}
	_ = os.Rename(s.notePath(endedDir, own), s.notePath(endedDir, call)) // where a resume finds it
	s.followJob(ctx, Call{CallRef: call, Workspace: workspace, Hidden: begun.Hidden, Recorded: begun.Recorded}, job, found.Snapshots.After)
	return s.deliver(ctx, call, found)
}

// followJob watches a job that is still running, from a snapshot. The site is locked.
func (s *site) followJob(ctx context.Context, call Call, job Job, from string) {
	own := job.ref(call.CallRef)
	if job.Ended == nil || from == "" || s.noteBegun(own, callNote{Before: from, Hidden: call.Hidden, Recorded: call.Recorded, Alive: time.Now()}) != nil {
		return
	}
	settled := make(chan struct{})
	s.jobs.Store(own, followed{workspace: call.Workspace, settled: settled})
	go s.keepAlive(own, settled)
	// What changes once it has ended is not its doing, however late it is asked about.
	go func() {
		select {
		case <-settled:
		case <-job.Ended:
			s.tidying.RLock()
			defer s.tidying.RUnlock()
			s.leaveJob(ctx, own)
		}
	}()
}

// leaveJob settles a job that no call is asking about.
func (h *History) leaveJob(ctx context.Context, own protocol.CallRef) {
	job, ok := h.jobs.Load(own)
	if !ok {
		return
	}
	if s, err := h.lock(ctx, job.(followed).workspace); err == nil {
		defer s.unlock()
		_, _ = s.settleJob(ctx, own) // the call that asks tries again, and reports a failure
	}
}

// settleJob stops following a job, and returns what it has changed. The site is locked.
func (s *site) settleJob(ctx context.Context, own protocol.CallRef) (events.FileHistory, error) {
	job, ok := s.jobs.LoadAndDelete(own)
	if !ok {
		return s.settle(ctx, own, nil)
	}
	close(job.(followed).settled)
	note, err := s.readNote(own)
	if err != nil {
		return events.FileHistory{}, err
	}
	before, err := s.Store.Load(note.Before)
	if err != nil {
		return events.FileHistory{}, err
	}
	return s.settle(ctx, own, before)
}
