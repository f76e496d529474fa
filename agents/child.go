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
	project string
	stop    context.CancelCauseFunc
	begun   chan struct{} // closed once it can be steered, or never will be
	done    chan struct{}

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
		} else if d.children[owed.Call] == nil {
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
		origin: events.SessionStarted{Parent: d.session, ParentCall: owed.Call, Root: d.tree.root, Origin: session.Origin},
		begun:  make(chan struct{}), done: make(chan struct{}), report: loop.Report{Name: owed.Name},
	}
	c.project = d.project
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
	if errors.As(err, &bus.InvalidError{}) && own.state.Seq == 0 {
		c.refusal = err
	}
	close(c.begun)
	if c.refusal != nil {
		return nil
	}
	if own.originals = d.originals; own.state.Session.Workspace != c.request.Workspace {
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
	case d.state.Seq > 0:
		return nil // it finished, and the parent crashed before it heard
	case ctx.Err() != nil:
		return errStoppedEarly
	}
	if err := with(d.tree, func(t *loop.Tree) error { return t.Admit(c.origin.Parent, d.session) }); err != nil {
		return bus.InvalidError{Err: err}
	}
	err := d.beginChild(steady, c, needsCopy)
	if err != nil {
		d.tree.withdraw(d.session)
	}
	return err
}

func (d *driver) beginChild(ctx context.Context, c *child, needsCopy bool) error {
	request, origin := c.request, c.origin
	if !needsCopy {
		return d.begin(ctx, request, origin)
	}
	path, err := protocol.CopyWorkspace.Call(ctx, d.Bus, c.copyRequest(origin.ParentCall))
	if noWorker(err) {
		return err
	} else if err != nil {
		return bus.Invalid("Not delegated: the workspace could not be copied for this agent (%w). Give out one task at a time, and wait for it.", err)
	}
	origin.Workspace = request.Workspace
	origin.Origin, request.Workspace = projectOf(origin), path
	if err = d.begin(ctx, request, origin); err != nil {
		// There is nothing to merge, but a merge is how a copy goes. If it fails, the next copy sweeps this one.
		_, _ = protocol.MergeCopy.Call(ctx, d.Bus, c.copyRequest(origin.ParentCall))
	}
	return err
}

func (c *child) copyRequest(call string) protocol.CopyRequest {
	return protocol.CopyRequest{
		CallRef: protocol.CallRef{Session: c.origin.Parent, Call: call}, Workspace: c.request.Workspace, Child: c.request.Session,
		Project: c.project, Root: c.origin.Root,
	}
}

// collect waits for a child, merges its work, and makes its report the call's result.
func (d *driver) collect(call *loop.Call) performer {
	c, limit, id := d.children[call.Child.Call], d.job(call).OutputLimit, call.ID
	return func(ctx context.Context) (events.ToolFinished, error) {
		<-c.done // an interrupt reaches the child too, which then ends
		switch {
		case c.fault != nil:
			return events.ToolFinished{}, c.fault
		case c.refusal != nil:
			return failed("%v", c.refusal), nil
		case !c.copied:
			return c.report.Result(limit), nil
		}
		var merged protocol.Merged
		err := d.patiently(ctx, func() (err error) {
			merged, err = protocol.MergeCopy.Call(context.WithoutCancel(ctx), d.Bus, c.copyRequest(id))
			return err
		})
		if noWorker(err) {
			return cutOffCall, nil
		}
		report := c.report
		report.Conflicts, report.Diff, report.LeftOut = merged.Conflicts, merged.Diff, merged.LeftOut
		result := report.Result(limit)
		result.FileHistory = merged.FileHistory
		return result, err
	}
}
