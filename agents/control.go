package agents

import (
	"context"
	"errors"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
)

func sessionAddress(session string) string { return "session." + bus.Token(session) }

// control reaches a session in whichever process runs it.
func (s *service) control(ctx context.Context, request protocol.ControlRequest) (bool, error) {
	s.mu.Lock()
	d := s.running[request.Session]
	s.mu.Unlock()
	if d != nil {
		return d.control(ctx, request), nil
	}
	taken, err := protocol.Control.CallAt(ctx, s.Bus, sessionAddress(request.Session), request)
	switch {
	case errors.Is(err, bus.ErrGone) && request.BetweenTurns && s.Submits == nil:
		return s.tightenIdle(ctx, request)
	case errors.Is(err, bus.ErrGone):
		return false, nil
	}
	return taken, err
}

// listen lets other processes control the session, until it is closed.
func (d *driver) listen() error {
	var listening context.Context
	listening, d.deafen = context.WithCancel(context.Background())
	if err := protocol.ReachHost.ServeAt(listening, d.Bus, protocol.HostsAddress(d.session), d.reachHost); err != nil {
		return err
	}
	return protocol.Control.ServeAt(listening, d.Bus, sessionAddress(d.session), func(ctx context.Context, request protocol.ControlRequest) (bool, error) {
		return d.control(ctx, request), nil
	})
}

// control applies a request to the turn, and reports whether it was still open.
func (d *driver) control(ctx context.Context, request protocol.ControlRequest) bool {
	taken := make(chan bool, 1)
	arrival := func() {
		open := d.state.Turn.Open && d.fault == nil
		switch {
		case open && request.Interrupt:
			d.interrupt(bus.ErrCancelled)
		case open && request.Profile != "":
			d.tighten(context.WithoutCancel(ctx), request.Profile)
		case open && !thinks(d.state.Turn.Goal):
			open = false // no model would read it
		case open:
			request.Message.Steering = true
			d.stage(request.Message)
		}
		taken <- open
	}
	select {
	case d.arrivals <- arrival:
		return <-taken
	case <-d.closed:
	case <-ctx.Done():
	}
	return false
}
