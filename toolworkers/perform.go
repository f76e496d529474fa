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
	errMoved       = errors.New("not run: a path in this call leads somewhere else than when it was approved; make the call again")
)

// performance is what came of running a call.
type performance struct {
	result  tool.Result
	failure error
	files   events.FileHistory
	took    time.Duration
}

func (s *service) perform(ctx context.Context, request protocol.RunRequest, approved approval, claim *stake) (done performance) {
	defer func() {
		if fault := recover(); fault != nil {
			done.failure = crashed(request.Call.Name, fault)
		}
	}()
	setting := s.setting(ctx, request.Job)
	t, bound, err := s.registry.bind(setting, request.Call)
	switch {
	case err != nil:
		return performance{failure: err}
	case approved.refusal != nil:
		return performance{failure: approved.refusal}
	case bound.Run == nil:
		return performance{failure: errors.New("not run: this tool is the agent's own")}
	case !sameEffects(bound.Plan.Effects, approved.decided.Effects):
		return performance{failure: errMoved}
	}
	pool := s.poolFor(t, bound.Plan.Effects)
	if !pool.enter(ctx) {
		return performance{failure: errNotRun}
	}
	defer pool.leave()
	// As late as can be, so that a call that was only queued here can still run elsewhere.
	if err := claim.win(); err != nil {
		return performance{failure: err}
	}
	call, changes := s.mayChange(request.Job, t, approved.decided)
	call.Recorded = !call.Exact && len(call.Writes) == 0 && approved.decided.Confinement.Sandbox && sandbox.Probe().Records
	if changes {
		call.Hidden = s.unrecordable(context.WithoutCancel(ctx), request.Job, approved.decided.Effects)
		watch := s.History.Begin(ctx, call)
		if recorder := watch.Recorder(); recorder != nil {
			setting.Recorder = recorder
		}
		defer func() {
			if files := watch.EndInJob(context.WithoutCancel(ctx), history.Job(done.result.Follows)); !errors.Is(done.failure, errNotRun) {
				done.files = files
			}
			if job := done.result.Job; job.Running && !call.Recorded && done.result.Follows.ID == "" {
				done.files.LeftOut = append(done.files.LeftOut, events.LeftOut{Path: ".", Reason: "whatever the job " + job.ID + " went on to write outside the sandbox"})
			}
		}()
	}
	if ctx.Err() != nil {
		return performance{failure: errNotRun}
	}
	publish := protocol.Deltas(s.Bus, request.Root, protocol.Delta{Session: request.Session, Call: request.Call.ID})
	stream := s.spools.Open(request.Session, request.Call.ID, s.Secrets, func(text string) { publish(protocol.DeltaOutput, text) })
	defer stream.Close()
	setting.Approved, setting.Confinement = approved.decided.Effects, approved.decided.Confinement
	setting.Planned, setting.Request = approved.started.Edits, request
	setting.Stream, setting.Host = stream, host{service: s, job: request.Job, tool: t}
	setting.Gate = s.gate(request.Job, approved.started)
	began := time.Now()
	done.result, done.failure = bound.Run(ctx)
	if done.failure != nil && ctx.Err() != nil {
		done.failure = errInterrupted
	}
	done.took = time.Since(began)
	if job := history.Job(done.result.Follows); !changes && job.ID != "" {
		done.files = s.History.CollectJob(context.WithoutCancel(ctx), call.Workspace, call.CallRef, job)
	} else if !changes && done.result.Job.ID != "" && s.History.HasUnreported(call.Workspace, call.Session) {
		call.Recorded = true
		done.files = s.History.Begin(context.WithoutCancel(ctx), call).End(context.WithoutCancel(ctx))
	}
	return done
}

// mayChange reports whether a call could change files, and how it is to be watched.
func (s *service) mayChange(job protocol.Job, t *tool.Tool, decided events.PermissionDecided) (history.Call, bool) {
	effects := decided.Effects
	runs := t.Kind == tool.Command || effects.Command != "" && t.Kind != tool.Read
	writes := slices.DeleteFunc(slices.Clone(effects.Writes), func(path string) bool { return s.asCommandsSeeIt(job, path) != path })
	call := history.Call{
		CallRef: refOf(job), Workspace: job.Standing.Workspace, Turn: job.Turn, Writes: writes,
		Exact: !runs, Brief: !runs && t.Kind == tool.Write,
	}
	return call, len(writes) > 0 || runs && !decided.Confinement.OnlyReads
}

// sameEffects takes an empty list for none, as JSON does.
func sameEffects(a, b events.Effects) bool {
	for _, list := range []*[]string{&a.Reads, &a.Writes, &a.Hosts, &b.Reads, &b.Writes, &b.Hosts} {
		if len(*list) == 0 {
			*list = nil
		}
	}
	return reflect.DeepEqual(a, b)
}
