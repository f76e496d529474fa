package agents

import (
	"context"
	"errors"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

var errTurnOver = errors.New("the turn is over")

// reachHost decides a host for a running command, and asks a person if need be. It runs
// away from the driver's goroutine. ctx ends with the command.
func (d *driver) reachHost(ctx context.Context, request protocol.HostRequest) (events.PermissionDecided, error) {
	ask := protocol.AskRequest{CallRef: protocol.CallRef{Session: d.session, Call: events.HostCall(request.Call, request.Host)}, Root: d.tree.root}
	err := d.whileOpen(func() {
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
	return d.whileOpen(func() {
		d.stage(event)
		d.commit(context.Background())
	})
}

// whileOpen has the driver's goroutine call a function, unless the turn has ended.
func (d *driver) whileOpen(use func()) error {
	done := make(chan error, 1)
	arrival := func() {
		if !d.state.Turn.Open || d.fault != nil {
			done <- errTurnOver
			return
		}
		use()
		done <- d.fault
	}
	select {
	case d.arrivals <- arrival:
		return <-done
	case <-d.closed:
		return errTurnOver
	}
}
