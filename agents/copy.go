package agents

import (
	"context"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// copyRequest is about the copy of the child that a call started.
func (d *driver) copyRequest(call, startedBy string) protocol.CopyRequest {
	return protocol.CopyRequest{
		CallRef: protocol.CallRef{Session: d.session, Call: call}, Workspace: d.state.Session.Workspace, Child: childID(d.session, startedBy),
		Project: d.project, Root: d.tree.root,
	}
}

// beginInCopy leaves a copy in which no turn began to the end of the parent's.
func (d *driver) beginInCopy(ctx context.Context, c *child) error {
	copied, err := protocol.CopyWorkspace.Call(ctx, d.Bus, c.copy)
	if noWorker(err) {
		return err
	} else if err != nil {
		return bus.Invalid("Not delegated: the workspace could not be copied for this agent (%w). Give out one task at a time, and wait for it.", err)
	}
	request, origin := c.request, c.origin
	origin.Origin, request.Workspace, d.lacks = c.copy.Project, copied.Path, copied.Lacks
	c.report.Lacked = copied.Lacks
	return d.begin(ctx, request, origin)
}

// beginAgain starts the turn of a child that is sent back after a conflict.
func (d *driver) beginAgain(ctx context.Context, c *child) error {
	renewal, request := c.copy, c.request
	renewal.Renew = true
	copied, err := protocol.CopyWorkspace.Call(ctx, d.Bus, renewal)
	if noWorker(err) {
		return err
	} else if err != nil {
		return bus.InvalidError{Err: err}
	}
	request.Workspace, request.Message.Text = copied.Path, loop.SendBack(copied.Unmerged, c.advice, d.state.OutputLimit())
	return d.begin(ctx, request, c.origin)
}

func (d *driver) merge(ctx context.Context, request protocol.CopyRequest) (merged protocol.Merged, err error) {
	err = d.patiently(ctx, func() (err error) {
		merged, err = protocol.MergeCopy.Call(context.WithoutCancel(ctx), d.Bus, request)
		return err
	})
	return merged, err
}

// settleConflict performs the parent's decision on work that did not merge.
func (d *driver) settleConflict(call *loop.Call, action protocol.ManagerAction) performer {
	name := call.Child.Name
	switch {
	case !call.Settles():
		return settled(failed("%s has no work that waits to be merged.", name))
	case action == protocol.ManagerResolve:
		return d.collect(call)
	case action == protocol.ManagerDrop:
		return settled(succeeded("The work of %s is dropped.", name))
	}
	request, limit := d.copyRequest(call.ID, call.Child.Call), d.job(call).OutputLimit
	request.Partial = true
	return func(ctx context.Context) (events.ToolFinished, error) {
		merged, err := d.merge(ctx, request)
		if noWorker(err) {
			return cutOffCall, nil
		}
		return loop.PartlyMerged(name, merged, limit), err
	}
}

// removeCopies ends a turn's copies before its outcome is known, since the process may then
// exit. What a failure leaves goes when the workspace is next copied.
func (d *driver) removeCopies(ctx context.Context) {
	if len(d.state.Turn.Children) > 0 {
		_, _ = protocol.RemoveCopies.Call(ctx, d.Bus, d.copyRequest("", ""))
	}
}
