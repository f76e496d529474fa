package agents

import (
	"context"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// controlIdle applies a request to a session that no process is running. It fails with [ledger.ErrBusy] if one has claimed it.
func (s *Service) controlIdle(ctx context.Context, request protocol.ControlRequest) (bool, error) {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	ctx = context.WithoutCancel(ctx)
	d, err := s.open(ctx, newTree(s.Ledger, request.Session), request.Session)
	if err != nil {
		return false, err
	}
	defer d.close()
	switch {
	case d.state.Turn.Seq == 0 && request.Profile != "":
		return true, nil // its first turn will bring the profile
	case d.state.Seq == 0:
		return false, nil
	case !request.BetweenTurns && !d.state.Queued:
		return false, nil
	case request.Interrupt:
		if err := d.abandonOpenTurn(ctx); err != nil {
			return false, err
		}
		s.Ledger.Queue().Withdraw(d.session)
		return true, nil
	}
	if err := d.expandSteering(ctx, d.access(), &request.Message); err != nil {
		return false, err
	}
	taken := d.applyControl(ctx, request)
	return taken, d.fault
}

// applyControl reports whether the request was taken, in which case it is in the ledger.
func (d *driver) applyControl(ctx context.Context, request protocol.ControlRequest) bool {
	switch {
	case request.Interrupt:
		d.interrupt(bus.ErrCancelled)
	case request.Title != "":
		d.stage(events.SessionRenamed{Title: request.Title})
	case request.Profile != "":
		d.tighten(ctx, request.Profile)
	case request.Command != nil:
		d.stage(*request.Command)
	case !usesModel(d.state.Turn.Goal), d.state.Turn.Interrupted:
		return false // no model would read the message
	default:
		d.stage(d.asSteering(ctx, request.Message))
	}
	d.commit(ctx)
	return d.fault == nil
}
