package agents

import (
	"context"
	"errors"
	"sync"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
)

// driver performs what one session's loop says is due: it commits, then acts,
// then commits what came back. Only the goroutine in run touches its fields.
type driver struct {
	*service
	tree    *tree
	session string
	writer  *ledger.Writer
	model   models.Model
	state   loop.State
	agent   string
	project string // the workspace that the work ends up in; fixed while it runs
	seat    *seat
	// originals are the workspaces that a child's is a private copy of, at any remove.
	originals []string
	lacks     []events.LeftOut // what that copy was made without

	learning learning

	staged    []events.Event
	startedAt map[string]ledger.Position // the commit of each unfinished call's start
	inherited map[string]bool            // calls that an earlier process started
	awaited   map[awaitedCall]bool
	asking    map[string]context.CancelFunc // withdraws each call's open question
	children  map[string]*child             // by the call that started each
	thinking  bool
	stalled   bool  // a call cannot be prepared for want of a worker
	waiters   int   // effects that wait for one
	fault     error // once set, nothing more is staged or begun

	// arrivals carries what other goroutines have to add, as functions for run to call.
	arrivals  chan func()
	interrupt context.CancelCauseFunc
	deafen    context.CancelFunc
	closed    chan struct{}
	effects   sync.WaitGroup
}

type awaitedCall struct {
	id    string
	phase loop.Phase
}

// open claims a session and folds what it has recorded.
func (s *service) open(ctx context.Context, t *tree, session string) (*driver, error) {
	d := &driver{
		service: s, tree: t, session: session, arrivals: make(chan func()), closed: make(chan struct{}), seat: t.seatFor(session), children: map[string]*child{},
		startedAt: map[string]ledger.Position{}, inherited: map[string]bool{}, awaited: map[awaitedCall]bool{},
		asking: map[string]context.CancelFunc{},
	}
	writer, err := s.Ledger.Claim(ctx, t.root, session, func(commit ledger.Commit) {
		for _, event := range commit.Events {
			d.state.Apply(event)
			d.learning.observe(event)
			d.noteStored(event, commit.Position)
			if session == t.root {
				t.observe(event)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	d.writer, d.agent = writer, d.state.Agent
	for id := range d.startedAt {
		d.inherited[id] = true
	}
	if d.state.Delegated() && session == t.root {
		err = t.reload(ctx)
	}
	if err == nil {
		err = d.listen()
	}
	if err != nil {
		writer.Close()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[session] = d
	return d, nil
}

func (d *driver) close() {
	d.mu.Lock()
	delete(d.running, d.session)
	d.mu.Unlock()
	d.deafen()
	d.Metrics.Released(d.session)
	close(d.closed)
	d.seat.leave()
	d.writer.Close()
}

// run drives the open turn to its end. A ctx cancelled with [bus.ErrCancelled]
// interrupts the turn; any other cause leaves it open.
func (d *driver) run(ctx context.Context) (protocol.Outcome, error) {
	steady := context.WithoutCancel(ctx)
	work, stop := context.WithCancelCause(ctx)
	d.interrupt, d.project = stop, projectOf(d.state.Session)
	if d.state.Turn.Interrupted {
		stop(bus.ErrCancelled)
	}
	defer d.drain(stop)
	for {
		d.noticeStop(work)
		due := d.advance(steady, work)
		d.commit(steady)
		if d.fault != nil {
			return protocol.Outcome{}, d.fault
		}
		if !d.state.Turn.Open {
			d.removeCopies(steady)
			return d.outcome(), nil
		}
		d.supervise(work)
		for _, action := range due {
			d.launch(work, action)
		}
		if loop.OnlyAwaitsChildren(due) {
			d.seat.leave()
		}
		d.await(work)
	}
}

func (d *driver) noticeStop(work context.Context) {
	switch cause := context.Cause(work); {
	case cause == nil:
	case !errors.Is(cause, bus.ErrCancelled):
		d.fail(cause)
	case !d.state.Turn.Interrupted:
		d.stage(events.TurnInterrupted{})
	}
}

// advance stages all that needs no effect, and returns the effects that are due.
func (d *driver) advance(ctx, work context.Context) []loop.Action {
	for d.fault == nil && !d.thinking {
		d.followProfile(ctx)
		due := d.state.Next()
		if len(due) == 0 {
			break
		}
		switch action := due[0].(type) {
		case loop.Record:
			d.stage(action.Event)
		case loop.Prepare:
			if d.stalled {
				return nil
			}
			d.prepareOrStall(ctx, work, action.Call)
		case loop.Think, loop.Compact:
			if d.remind(ctx) {
				continue
			}
			end, over := d.tree.reserve(d.session)
			if !over {
				return due
			}
			d.stage(d.state.Ending(end))
		default:
			return due
		}
	}
	return nil
}

// prepareOrStall keeps a model's reply or a call's result from being lost if planning or judging fails.
// It never commits a start that will not be run, because a resume would report that call as unknown.
func (d *driver) prepareOrStall(ctx, work context.Context, call *loop.Call) {
	if len(d.state.Turn.Calls) > 1 && isStaged[events.ModelReplied](d) {
		d.commit(ctx)
	}
	switch err := d.prepare(ctx, call); {
	case err == nil:
	case !noWorker(err):
		if !isStaged[events.ToolStarted](d) && (isStaged[events.ModelReplied](d) || isStaged[events.ToolFinished](d)) {
			d.commit(ctx)
		}
		d.fail(err)
	case d.state.Turn.Interrupted:
		d.stage(loop.Interrupted(call))
	default:
		d.stall(work)
	}
}

func (d *driver) launch(work context.Context, action loop.Action) {
	switch action := action.(type) {
	case loop.Think:
		d.think(work, action)
	case loop.Compact:
		d.compact(work, action)
	case loop.AwaitAnswer:
		d.once(action.Call, func() { d.ask(work, action.Call) })
	case loop.AwaitResult:
		d.once(action.Call, func() { d.execute(work, action.Call) })
	}
}

func (d *driver) once(call *loop.Call, begin func()) {
	if key := (awaitedCall{call.ID, call.Phase}); !d.awaited[key] {
		d.awaited[key] = true
		begin()
	}
}

// spawn performs an effect in a goroutine of its own, which must not touch the
// driver's fields. The function that it returns is called by run, and may.
func (d *driver) spawn(effect func() func()) {
	d.background(func() { d.arrivals <- effect() })
}

// background begins work that drain waits for.
func (d *driver) background(work func()) { d.effects.Go(work) }

// await takes in what arrives next, and all that is ready with it.
func (d *driver) await(work context.Context) {
	stopped := work.Done()
	if d.state.Turn.Interrupted {
		stopped = nil
	}
	select {
	case <-stopped:
	case <-d.writer.Lost():
		d.fail(ledger.ErrFenced)
	case arrival := <-d.arrivals:
		d.noticeStop(work) // what an abandoned effect returns must not be recorded
		arrival()
	}
	for {
		select {
		case arrival := <-d.arrivals:
			d.noticeStop(work)
			arrival()
		default:
			return
		}
	}
}

// drain stops the effects still in flight and waits for them.
func (d *driver) drain(stop context.CancelCauseFunc) {
	stop(bus.ErrAbandoned)
	idle := make(chan struct{})
	go func() {
		d.effects.Wait()
		close(idle)
	}()
	for {
		select {
		case arrival := <-d.arrivals:
			arrival() // it stages nothing: the turn is over, or there is a fault
		case <-idle:
			return
		}
	}
}

func (d *driver) outcome() protocol.Outcome {
	return with(d.tree, func(t *loop.Tree) protocol.Outcome { return outcomeOf(&d.state, t) })
}

func outcomeOf(state *loop.State, tree *loop.Tree) protocol.Outcome {
	turn := state.Turn
	outcome := protocol.Outcome{
		TurnFinished: turn.End, Answer: turn.Answer, Seq: state.Seq, Spend: tree.Spend,
		Files: tree.Work.Files(), Denied: tree.Work.Denied, Check: turn.CheckResult(),
	}
	if turn.AnswerSchema != nil {
		// A program must not be handed an answer that does not fit.
		outcome.Output, _ = turn.Structured()
		outcome.Answer = string(outcome.Output)
	}
	if turn.Goal == events.GoalCalls {
		for _, call := range turn.Calls {
			outcome.Results = append(outcome.Results, call.Result)
		}
	}
	return outcome
}
