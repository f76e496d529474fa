package client

import (
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// Turn is a turn that a front end has started, resumed or attached to.
type Turn struct {
	Request TurnRequest
	// Remote is set if another process runs the turn, which then outlasts the front end.
	Remote bool
	// Outcome and Err may be read once [Ended] has been delivered, or Done is closed.
	Outcome Outcome
	Err     error
	Done    <-chan struct{}

	cancel context.CancelCauseFunc
	// These are guarded by the session's mutex.
	after                     uint64 // the session's last event before the turn
	begun, accepted, returned bool
	queuedFor                 string
}

// Start runs a turn in the background. The session's stream reports how it goes. When ctx ends,
// the front end leaves the turn: see [Turn.Leave].
func (s *Session) Start(ctx context.Context, request TurnRequest) *Turn {
	running, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	done := make(chan struct{})
	request.Ticket = uuid.NewString()
	t := &Turn{Request: request, Remote: request.Attach || request.Detach || s.client.Config.Remote, Done: done, cancel: cancel}
	s.mu.Lock()
	if !request.Resume && !request.Attach {
		request.Commands, t.Request.Commands, s.commands = s.commands, s.commands, nil
	}
	t.after = s.seq
	s.turns = append(s.turns, t)
	s.beginTurns()
	s.mu.Unlock()
	stopWatching := context.AfterFunc(ctx, t.Leave)
	go func() {
		defer close(done)
		outcome, err := s.client.runToEnd(running, request)
		stopWatching()
		cancel(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		t.Outcome, t.Err, t.returned = outcome, err, true
		s.endTurns()
	}()
	return t
}

// Interrupt stops the turn, wherever it runs, or withdraws it from the queue.
func (t *Turn) Interrupt() { t.cancel(bus.ErrCancelled) }

// Leave stops waiting for a remote turn, which goes on. It interrupts one that runs in this process.
func (t *Turn) Leave() {
	if t.Remote {
		t.cancel(bus.ErrAbandoned)
	}
	t.Interrupt()
}

// Refused reports, once [Ended] has been delivered, whether the turn failed with nothing recorded.
// Its message can then be sent again.
func (t *Turn) Refused() bool { return t.Err != nil && !t.accepted }

func (t *Turn) startedBy(event events.Event) bool {
	started, ok := event.Data.(events.TurnStarted)
	return ok && started.Ticket == t.Request.Ticket
}

// Run runs a turn to its end without following it. Cancelling ctx interrupts the turn.
func (c *Client) Run(ctx context.Context, request TurnRequest) (Outcome, error) {
	if !request.Attach { // the agent must not read half of a merge that another process died in
		if err := c.history.RollBackCutOff(ctx, request.Workspace); err != nil {
			return Outcome{}, err
		}
	}
	return protocol.RunTurn.Call(ctx, c.bus, request)
}

// Steer gives a running session, or a child, a message for its next step. It reports whether a turn took it.
func (c *Client) Steer(ctx context.Context, session string, message events.UserMessage) (bool, error) {
	return protocol.Control.Call(ctx, c.bus, protocol.ControlRequest{Session: session, Message: message})
}

// Interrupt stops a session, or a child, in any process. It reports whether one was running.
func (c *Client) Interrupt(ctx context.Context, session string) (bool, error) {
	return protocol.Control.Call(ctx, c.bus, protocol.ControlRequest{Session: session, Interrupt: true})
}

// Tighten gives a session a stricter profile at once. If turn is not nil and is still starting, it
// tries again until that takes the profile or ends.
func (c *Client) Tighten(ctx context.Context, session, profile string, turn *Turn) (bool, error) {
	const retryAfter = 20 * time.Millisecond
	request := protocol.ControlRequest{Session: session, Profile: profile, BetweenTurns: turn == nil}
	for {
		if taken, err := protocol.Control.Call(ctx, c.bus, request); taken || err != nil || turn == nil {
			return taken, err
		}
		select {
		case <-turn.Done:
			return false, nil
		case <-ctx.Done():
			return false, nil
		case <-time.After(retryAfter):
		}
	}
}

// Answer answers an open question of a session in any process. The first answer wins.
func (c *Client) Answer(ctx context.Context, answer Answer) error {
	_, err := protocol.GiveAnswer.Call(ctx, c.bus, answer)
	return err
}
