package agents

import (
	"context"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// reachHost decides a host for a running command, and asks a person if need be. It runs
// away from the driver's goroutine. ctx ends with the command.
func (d *driver) reachHost(ctx context.Context, request protocol.HostRequest) (events.PermissionDecided, error) {
	ask := protocol.AskRequest{CallRef: protocol.CallRef{Session: d.session, Call: events.HostCall(request.Call, request.Host)}, Root: d.tree.root}
	err := d.whileOpen(context.Background(), func() {
		ask.Case = &protocol.Case{Standing: d.standing(), Tool: request.Tool, Effects: loop.HostPlan(request).Effects, Connection: &request.Connection}
		ask.Unattended = d.state.Turn.Settings.Unattended
	})
	if err != nil {
		return events.PermissionDecided{}, err
	}
	verdict, err := protocol.Judge.Call(ctx, d.Bus, *ask.Case)
	if err != nil {
		return events.PermissionDecided{}, err
	}
	judged := loop.HostJudged(request, verdict)
	err = d.record(judged)
	if decided, settled := judged.(events.PermissionDecided); settled || err != nil {
		return decided, err
	}
	ask.Scope = verdict.Scope
	resolution, _ := protocol.Ask.Call(ctx, d.Bus, ask) // no answer is a denial
	decided := loop.HostAnswered(request, resolution)
	return decided, d.record(decided)
}

// record returns once an event is in the ledger.
func (d *driver) record(event events.Payload) error {
	return d.whileOpen(context.Background(), func() {
		d.stage(event)
		d.commit(context.Background())
	})
}
