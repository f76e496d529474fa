package agents

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/agents/internal/persona"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

var errStoppedEarly = bus.Invalid("Not run: it was stopped before it began.")

// childID follows from the call, so that a resume finds the child that the call
// started, and never starts a second.
func childID(parent, call string) string {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("kamaji:"+parent+"/"+call)).String()
}

// child is a child agent's run in this process.
type child struct {
	request protocol.TurnRequest // in the parent's workspace
	origin  events.SessionStarted
	copy    protocol.CopyRequest
	// turn is which of the child's turns this is, from 0, and advice what the parent says for a later one.
	turn   int
	advice string
	stop   context.CancelCauseFunc
	begun  chan struct{} // closed once it can be steered, or never will be
	done   chan struct{}

	refusal error // why it never began; set before begun is closed
	// The rest is set before done is closed.
	fault  error // a failure of Kamaji, which leaves the parent's turn open
	report loop.Report
	copied bool
}

// supervise starts, or resumes, each child whose report is still owed.
func (d *driver) supervise(work context.Context) {
	for _, owed := range d.state.Turn.Children {
		if owed.Reported {
			delete(d.children, owed.Call)
		} else if c := d.children[owed.Call]; c == nil || c.turn != owed.SentBack {
			d.children[owed.Call] = d.startChild(work, owed)
		}
	}
}

func (d *driver) startChild(work context.Context, owed *loop.Child) *child {
	session, settings := d.state.Session, d.state.Turn.Settings
	settings.Model = d.state.Model
	c := &child{
		request: protocol.TurnRequest{
			Session: childID(d.session, owed.Call), Workspace: session.Workspace, Goal: events.GoalAnswer, ReadOnly: d.state.Turn.ReadOnly,
			Agent: owed.Agent, Settings: settings, Message: events.UserMessage{Text: owed.Prompt},
		},
		origin: events.SessionStarted{Parent: d.session, ParentCall: owed.Call, Root: d.tree.root, Name: owed.Name, Origin: session.Origin},
		report: loop.Report{Name: owed.Name, InWorkflow: d.state.Turn.Goal == events.GoalWorkflow},
		begun:  make(chan struct{}), done: make(chan struct{}),
		copy: d.copyRequest(owed.Call, owed.Call), turn: owed.SentBack, advice: owed.Advice,
	}
	// If the personas cannot be had just now, a copy is the safe choice.
	project, unknown := protocol.ReadProject.Call(context.WithoutCancel(work), d.Bus, d.project)
	team := persona.Load(project)
	needsCopy := !c.request.ReadOnly && settings.Rights.Profile != "read-only" &&
		d.state.NeedsCopy(owed, func(name string) bool { return unknown != nil || mayWrite(team, name) })
	ctx, stop := context.WithCancelCause(work)
	c.stop = stop
	d.spawn(func() func() {
		defer stop(nil)
		defer close(c.done)
		c.fault = d.runChild(ctx, c, needsCopy)
		return func() { d.fail(c.fault) }
	})
	return c
}

// mayWrite counts an agent that could have another write for it.
func mayWrite(team persona.Set, name string) bool {
	agent, err := team.Find(name)
	denies := func(rule string) bool {
		return slices.ContainsFunc(agent.Deny, func(denied string) bool { return strings.EqualFold(denied, rule) })
	}
	return err == nil && !agent.ReadOnly && (!denies("write(**)") || !denies("tool(task)"))
}

// runChild uses only what a driver shares with its children.
func (d *driver) runChild(ctx context.Context, c *child, needsCopy bool) error {
	own, err := d.open(context.WithoutCancel(ctx), d.tree, c.request.Session)
	if err != nil {
		close(c.begun)
		return err
	}
	defer own.close()
	if own.turnImported() {
		c.refusal = errors.New(importedChild)
		close(c.begun)
		return own.abandonOpenTurn(context.WithoutCancel(ctx))
	}
	if err = d.patiently(ctx, func() error { return own.takeUp(ctx, c, needsCopy) }); noWorker(err) {
		err = errStoppedEarly
	}
	switch {
	case !errors.As(err, &bus.InvalidError{}):
	case own.state.Seq == 0:
		c.refusal = err
	case !own.state.Turn.Open: // its work is as it was, and is reported again
		c.report.NotSentBack, err = err.Error(), nil
	}
	close(c.begun)
	if c.refusal != nil {
		return nil
	}
	own.originals = d.originals
	if own.state.Session.Workspace != c.request.Workspace {
		c.copied, own.originals = true, append(slices.Clip(d.originals), c.request.Workspace)
	}
	if err == nil && own.state.Turn.Open {
		_, err = own.run(ctx)
	}
	if err != nil {
		return err
	}
	turn := own.state.Turn
	c.report.Session, c.report.Agent, c.report.Answer = own.session, own.agent, cmp.Or(strings.TrimSpace(turn.Answer), turn.LastWords)
	c.report.Reason, c.report.Message = turn.End.Reason, turn.End.Message
	c.report.Account = with(d.tree, func(t *loop.Tree) loop.Account { return t.Account(own.session) })
	return nil
}

// takeUp stages what begins or resumes a child's turn.
func (d *driver) takeUp(ctx context.Context, c *child, needsCopy bool) error {
	steady := context.WithoutCancel(ctx)
	switch {
	case d.state.Turn.Open && ctx.Err() != nil:
		d.stage(events.TurnResumed{}) // only to end it, which needs no model
		return nil
	case d.state.Turn.Open:
		return d.resume(steady, c.request)
	case d.state.Turns > c.turn:
		return nil // it finished, and the parent crashed before it heard
	case ctx.Err() != nil:
		return errStoppedEarly
	case d.state.Turns > 0:
		return d.beginAgain(steady, c)
	}
	if err := with(d.tree, func(t *loop.Tree) error { return t.Admit(c.origin.Parent, d.session) }); err != nil {
		return bus.InvalidError{Err: err}
	}
	var err error
	if needsCopy {
		err = d.beginInCopy(steady, c)
	} else {
		err = d.begin(steady, c.request, c.origin)
	}
	if err != nil {
		d.tree.withdraw(d.session)
	}
	return err
}

// collect waits for a child, merges its work, and makes its report the call's result.
func (d *driver) collect(call *loop.Call) performer {
	c, limit, request := d.children[call.Child.Call], d.job(call).OutputLimit, d.copyRequest(call.ID, call.Child.Call)
	return func(ctx context.Context) (events.ToolFinished, error) {
		<-c.done // an interrupt reaches the child too, which then ends
		switch {
		case c.fault != nil:
			return events.ToolFinished{}, c.fault
		case c.refusal != nil:
			return failed("%v", c.refusal), nil
		case !c.copied:
			return c.report.Result(protocol.Merged{}, limit), nil
		}
		merged, err := d.merge(ctx, request)
		if noWorker(err) {
			return cutOffCall, nil
		}
		return c.report.Result(merged, limit), err
	}
}
