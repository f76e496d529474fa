package toolworkers

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/copypath"
)

// approval is what the ledger shows of a call.
type approval struct {
	decided events.PermissionDecided
	started events.ToolStarted
	at      time.Time
	refusal error // by the ceiling, or by a rule that came later
}

// approvalIn finds a call's approval, for its very arguments, and its start.
func approvalIn(batch []events.Event, job protocol.Job) (found approval, ok bool) {
	for _, event := range batch {
		if event.Session != job.Session {
			continue
		}
		switch data := event.Data.(type) {
		case events.PermissionDecided:
			if data.Call == job.Call.ID {
				found.decided = data
			}
		case events.ToolStarted:
			if data.Call == job.Call.ID {
				found.started, found.at = data, event.Time
			}
		}
	}
	allowed := found.decided.Decision == events.Allow || found.decided.Decision == events.AllowSession
	return found, allowed && found.started.Call != "" && found.decided.Digest == job.Call.Digest()
}

func (s *service) run(ctx context.Context, request protocol.RunRequest) (events.ToolFinished, error) {
	steady := context.WithoutCancel(ctx)
	commit, err := s.Ledger.At(steady, request.Started)
	if err != nil {
		return events.ToolFinished{}, err
	}
	approved, ok := approvalIn(commit.Events, request.Job)
	if !ok {
		return events.ToolFinished{Status: events.StatusDenied, Output: "Not run: the ledger shows no approval of this call with these arguments."}, nil
	}
	// A second request for one call comes from a run that gave up on the first.
	// The entry goes only once the ledger has the result, so one of them tells.
	_, again := s.running.Swap(refOf(request.Job), true)
	later, err := s.sinceStart(steady, request, approved.started)
	if err != nil {
		return events.ToolFinished{}, err
	}
	if later.result != nil {
		s.forget(refOf(request.Job))
		return *later.result, nil
	}
	repeat := again || request.Resumed || later.resumed
	if err := s.bound(steady, request.Job, &approved, repeat); err != nil {
		return events.ToolFinished{}, err
	}
	if s.claimable(approved, repeat) {
		if result, known, err := s.runClaimed(ctx, request, approved); known {
			return result, err
		}
		repeat = true
	}
	if repeat {
		switch result, decided := s.settle(request, approved); decided {
		case partlyDone:
			return s.finishPartial(ctx, request, approved)
		case alreadyDone, unknown:
			result.FileHistory = s.History.Recover(steady, request.Standing.Workspace, refOf(request.Job))
			return result, nil
		}
	}
	return s.report(ctx, request, approved, s.perform(ctx, request, approved, unclaimed()))
}

// bound holds an approval to the process's ceiling and, after a crash, to today's rules.
func (s *service) bound(ctx context.Context, job protocol.Job, approved *approval, repeat bool) error {
	if !s.Bounded && !repeat {
		return nil
	}
	c := protocol.Case{Standing: job.Standing, Tool: approved.started.Tool, Effects: approved.decided.Effects}
	if t, err := s.registry.find(c.Tool); err == nil {
		c.Aliases = t.Aliases
	}
	now, err := protocol.Explain.Call(ctx, s.Bus, c)
	// Whoever wrote the ledger must not choose the variables, or turn off the recording of writes.
	confinement := &approved.decided.Confinement
	confinement.Env = now.Confinement.Env
	confinement.OnlyReads = confinement.OnlyReads && now.Confinement.OnlyReads
	switch {
	case err != nil:
		return err
	case now.Ruling == protocol.RulingDeny, now.Ruling == protocol.RulingAsk && approved.decided.By == events.ByProfile:
		approved.refusal = errors.New("not run: " + now.Reason)
	case !confinement.Sandbox:
		*confinement = protocol.Tighter(*confinement, now.Confinement)
	}
	return nil
}

func (s *service) report(ctx context.Context, request protocol.RunRequest, approved approval, done performance) (events.ToolFinished, error) {
	if copied := copypath.Of(request.Standing.Workspace, request.Standing.Origin); copied.Mounts() && approved.decided.Confinement.Sandbox {
		// The copy's scripts name its own path, and the model is to know only one.
		done.result.Output = strings.ReplaceAll(done.result.Output, copied.Copy, copied.Original)
	}
	finished, err := s.finish(context.WithoutCancel(ctx), request.Job, done.result, done.failure)
	finished.DurationMS, finished.FileHistory = done.took.Milliseconds(), done.files
	if err == nil {
		s.Metrics.ToolCalled(approved.started.Tool, string(finished.Status), done.took)
	}
	return finished, err
}

func refOf(job protocol.Job) protocol.CallRef {
	return protocol.CallRef{Session: job.Session, Call: job.Call.ID}
}

// sequel is what the ledger shows after a call's start.
type sequel struct {
	result  *events.ToolFinished
	resumed bool
}

// sinceStart reads what the ledger shows after a call's start, unless the call can safely run twice.
func (s *service) sinceStart(ctx context.Context, request protocol.RunRequest, start events.ToolStarted) (later sequel, _ error) {
	if harmless(s.kindOf(start.Tool), start) {
		return later, nil
	}
	err := s.Ledger.Read(ctx, ledger.Session(request.Session).After(request.Started), func(commit ledger.Commit) error {
		for _, event := range commit.Events {
			switch data := event.Data.(type) {
			case events.TurnResumed:
				later.resumed = true
			case events.ToolFinished:
				if data.Call == request.Call.ID {
					later.result = &data
					return ledger.ErrStop
				}
			}
		}
		return nil
	})
	return later, err
}
