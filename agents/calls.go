package agents

import (
	"context"
	"slices"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// unboundedOutputLimit is for a call whose output goes to no model's window.
const unboundedOutputLimit = 512 << 10

// clientOutputLimit is for another program's model, whose window is not known.
const clientOutputLimit = 48 << 10

func (d *driver) standing() protocol.Standing {
	standing := standingOf(d.state.Session, d.state.Turn.TurnStarted, d.tree.granted())
	standing.Root = d.tree.root
	if d.state.Turn.IsCheck() {
		standing.PersonaDeny = nil // the call is Kamaji's, not the persona's
	}
	return standing
}

func (d *driver) job(call *loop.Call) protocol.Job {
	job := protocol.Job{Root: d.tree.root, Session: d.session, Turn: d.state.Turn.Seq, Call: call.Call, Standing: d.standing(), OutputLimit: d.state.OutputLimit()}
	job.Check = d.tree.check()
	if d.state.Turn.IsCheck() {
		job.Check, job.Judging = d.state.Turn.CheckDefinition, true
	}
	if goal := d.state.Turn.Goal; d.state.Turn.Client != "" {
		job.OutputLimit = clientOutputLimit
	} else if !thinks(goal) {
		job.Scripted, job.ForPerson, job.OutputLimit = true, goal == events.GoalCalls, unboundedOutputLimit
	}
	return job
}

func (d *driver) seen(effects events.Effects) map[string]string {
	seen := map[string]string{}
	for _, path := range effects.Writes {
		if hash, known := d.state.Seen[path]; known {
			seen[path] = hash
		}
	}
	return seen
}

// plan asks again if what the agent has seen of the files could change the answer, so
// that nobody is asked to approve an overwrite that would then be refused. Only the
// first answer tells which files those are.
func (d *driver) plan(ctx context.Context, job protocol.Job) (protocol.Planned, error) {
	planned, err := protocol.PlanCall.Call(ctx, d.Bus, job)
	job.Seen = d.seen(planned.Effects)
	stale := slices.ContainsFunc(planned.Edits, func(edit events.Edit) bool {
		hash, known := job.Seen[edit.Path]
		return known && hash != edit.Before
	})
	if stale || planned.Problem != "" && len(job.Seen) > 0 {
		return protocol.PlanCall.Call(ctx, d.Bus, job)
	}
	return planned, err
}

// prepare has a call planned and judged, and stages the outcome.
func (d *driver) prepare(ctx context.Context, call *loop.Call) error {
	job := d.job(call)
	planned, err := d.plan(ctx, job)
	if err != nil {
		return err
	}
	if settled := d.state.Planned(call, planned); settled != nil {
		d.stage(settled)
		return nil
	}
	if d.state.Turn.AwaitsJobs() { // a rule that denied this would cut the command off
		d.stage(loop.Judged(call, planned, protocol.Verdict{Ruling: protocol.RulingAllow, By: events.ByProfile, Rule: job.Standing.Rights.Profile})...)
		return nil
	}
	verdict, err := protocol.Judge.Call(ctx, d.Bus, protocol.Case{
		Standing: job.Standing, Tool: planned.Tool, Aliases: planned.Aliases, Effects: planned.Effects, Doomed: planned.Problem != "",
		ContentFree: planned.ContentFree,
	})
	if err != nil {
		return err
	}
	if denial, astray := d.state.Astray(call, planned.Effects, d.originals, planned.MountsCopy && verdict.Confinement.Sandbox); astray {
		verdict = denial
	}
	d.stage(loop.Judged(call, planned, verdict)...)
	return nil
}

func (d *driver) askRequest(call *loop.Call) protocol.AskRequest {
	return protocol.AskRequest{CallRef: protocol.CallRef{Session: d.session, Call: call.ID}, Root: d.tree.root, Unattended: d.state.Turn.Settings.Unattended}
}

func (d *driver) ask(work context.Context, call *loop.Call) {
	request := d.askRequest(call)
	request.Case = &protocol.Case{Standing: d.standing(), Tool: call.Question.Tool, Effects: call.Question.Effects}
	request.Scope = call.Question.Scope
	asking, withdraw := context.WithCancel(work)
	d.asking[call.ID] = withdraw
	d.spawn(func() func() {
		resolution, err := protocol.Ask.Call(asking, d.Bus, request)
		return func() {
			if asking.Err() != nil {
				return // an answer to the old question must not settle a new one
			}
			withdraw()
			delete(d.asking, request.Call)
			d.fail(err)
			d.stage(d.state.Answered(request.Call, resolution)...)
		}
	})
}

// performer carries out a started call, away from the driver's goroutine. Its
// error is a failure of Kamaji, not of the call, and leaves the turn open.
type performer func(context.Context) (events.ToolFinished, error)

func (d *driver) execute(work context.Context, call *loop.Call) {
	perform := d.onWorker
	if len(call.Start.Hosted) > 0 {
		perform = d.hosted
	}
	start, performer := call.Start, perform(call)
	d.spawn(func() func() {
		result, err := performer(work)
		result.Call, result.Tool = start.Call, start.Tool
		if result.Title == "" {
			result.Title = start.Title
		}
		return func() {
			d.fail(err)
			d.stage(result)
		}
	})
}

func (d *driver) onWorker(call *loop.Call) performer {
	if d.inherited[call.ID] && d.turnImported() {
		return settled(importedCall)
	}
	request := protocol.RunRequest{Job: d.job(call), Started: d.startedAt[call.ID], Resumed: d.inherited[call.ID]}
	request.Seen = d.seen(call.Effects)
	stopsJob := call.StopsJob()
	return func(ctx context.Context) (result events.ToolFinished, _ error) {
		d.seat.take(ctx)
		running := ctx
		if stopsJob { // the interrupt is what it carries out
			running = context.WithoutCancel(ctx)
		}
		err := d.patiently(ctx, func() (err error) {
			result, err = protocol.RunCall.Call(running, d.Bus, request)
			return err
		})
		if noWorker(err) {
			return cutOffCall, nil
		}
		return result, err
	}
}
