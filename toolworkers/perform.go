package toolworkers

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/history"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

var (
	errInterrupted = errors.New("the user interrupted the turn")
	errNotRun      = fmt.Errorf("not run: %w", errInterrupted)
	errPathChanged = errors.New("not run: a path in this call leads somewhere else than when it was approved; make the call again")
)

type runOutcome struct {
	result  tool.Result
	failure error
	files   events.FileHistory
	took    time.Duration
}

func (s *service) perform(ctx context.Context, request protocol.RunRequest, approved approval, claim *claimAttempt) (done runOutcome) {
	defer func() {
		if fault := recover(); fault != nil {
			done.failure = panicError(request.Call.Name, fault)
		}
	}()
	setting := s.newCall(ctx, request.Job)
	t, bound, err := s.registry.bind(setting, request.Call)
	switch {
	case err != nil:
		return runOutcome{failure: err}
	case approved.denial != nil:
		return runOutcome{failure: approved.denial}
	case bound.Run == nil:
		return runOutcome{failure: errors.New("not run: this tool is the agent's own")}
	case !sameEffects(bound.Plan.Effects, approved.decided.Effects):
		return runOutcome{failure: errPathChanged}
	}
	pool := s.poolFor(t, bound.Plan.Effects)
	if !pool.acquire(ctx) {
		return runOutcome{failure: errNotRun}
	}
	defer pool.release()
	// Claim as late as possible, so that a call that is only queued here can still run elsewhere.
	if err := claim.win(); err != nil {
		return runOutcome{failure: err}
	}
	uncancelled := context.WithoutCancel(ctx)
	call, changes := s.historyCall(request.Job, t, approved.decided)
	if changes {
		call.Hidden = s.hiddenFromHistory(uncancelled, request.Job, approved.decided.Effects)
		watch := s.History.Begin(ctx, call)
		if recorder := watch.Recorder(); recorder != nil {
			setting.Recorder = recorder
		}
		defer func() {
			files := watch.EndInJob(uncancelled, history.Job(done.result.Follows))
			if !errors.Is(done.failure, errNotRun) {
				done.files = files
			}
			if job := done.result.Job; job.Running && !call.Recorded && done.result.Follows.ID == "" {
				reason := "whatever the job " + job.ID + " went on to write outside the sandbox"
				done.files.LeftOut = append(done.files.LeftOut, events.LeftOut{Path: ".", Reason: reason})
			}
		}()
	}
	if ctx.Err() != nil {
		return runOutcome{failure: errNotRun}
	}
	publish := protocol.Deltas(s.Bus, request.Root, protocol.Delta{Session: request.Session, Call: request.Call.ID})
	stream := s.spools.Open(request.Session, request.Call.ID, s.Secrets, func(text string) { publish(protocol.DeltaOutput, text) })
	defer stream.Close()
	setting.Request = request
	setting.Approved = approved.decided.Effects
	setting.Confinement = approved.decided.Confinement
	setting.Planned = approved.started.Edits
	setting.Stream = stream
	setting.Host = host{service: s, job: request.Job, tool: t.Name}
	setting.Gate = s.gate(request.Job, approved.started)
	began := time.Now()
	done.result, done.failure = bound.Run(ctx)
	if done.failure != nil && ctx.Err() != nil {
		done.failure = errInterrupted
	}
	done.took = time.Since(began)
	if job := history.Job(done.result.Follows); !changes && job.ID != "" {
		done.files = s.History.CollectJob(uncancelled, call.Workspace, call.CallRef, job)
	} else if !changes && done.result.Job.ID != "" && s.History.HasUnreported(call.Workspace, call.Session) {
		call.Recorded = true
		done.files = s.History.Begin(uncancelled, call).End(uncancelled)
	}
	return done
}

// historyCall describes a call to the file history, and reports whether it could change files.
func (s *service) historyCall(job protocol.Job, t *tool.Tool, decided events.PermissionDecided) (history.Call, bool) {
	effects := decided.Effects
	runs := t.Kind == tool.Command || effects.Command != "" && t.Kind != tool.Read
	writes := slices.DeleteFunc(slices.Clone(effects.Writes), func(path string) bool { return s.withSandboxTmp(job, path) != path })
	call := history.Call{
		CallRef: refOf(job), Workspace: job.Standing.Workspace, Turn: job.Turn, Writes: writes,
		Exact: !runs, Brief: !runs && t.Kind == tool.Write,
		Recorded: runs && len(writes) == 0 && decided.Confinement.Sandbox && sandbox.Probe().Records,
	}
	return call, len(writes) > 0 || runs && !decided.Confinement.OnlyReads
}

// sameEffects treats an empty list and nil as equal, as JSON does.
func sameEffects(a, b events.Effects) bool {
	for _, list := range []*[]string{&a.Reads, &a.Writes, &a.Hosts, &b.Reads, &b.Writes, &b.Hosts} {
		if len(*list) == 0 {
			*list = nil
		}
	}
	return reflect.DeepEqual(a, b)
}
