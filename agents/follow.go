package agents

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

// follower folds a tree that another process runs, up to the end of one turn.
type follower struct {
	root  string
	state loop.State
	tree  loop.Tree
	after ledger.Position
	// ticket names the turn. With none it is the latest that the first reading finds.
	ticket string
	begun  atomic.Bool
}

func (f *follower) fold(commit ledger.Commit) {
	f.after = commit.Position
	for _, event := range commit.Events {
		f.tree.Apply(f.root, event)
		if event.Session == f.root {
			f.state.Apply(event)
		}
	}
	f.begun.Store(f.ticket == "" || f.state.Tickets[f.ticket])
}

func (f *follower) ended() bool { return f.begun.Load() && !f.state.Turn.Open }

// catchUp reads what a session has so far.
func (s *service) catchUp(ctx context.Context, session string) (*follower, error) {
	f := &follower{root: session}
	return f, s.Ledger.Read(ctx, ledger.Tree(session), func(commit ledger.Commit) error {
		f.fold(commit)
		return nil
	})
}

// attach waits for the end of a session's latest turn.
func (s *service) attach(ctx context.Context, session string) (protocol.Outcome, error) {
	f, err := s.catchUp(context.WithoutCancel(ctx), session) // a cancel is for the turn
	if err != nil {
		return protocol.Outcome{}, err
	}
	if f.state.Seq == 0 {
		return protocol.Outcome{}, bus.Invalid("there is no session %s", session)
	}
	return s.followTurn(ctx, f, nil, func(context.Context, bool) error { return nil })
}

// followTurn returns how the follower's turn ends, or the first error from failed or
// tend. It calls tend now and then, and tells it whether the caller has cancelled,
// which interrupts the turn.
func (s *service) followTurn(ctx context.Context, f *follower, failed <-chan error, tend func(context.Context, bool) error) (protocol.Outcome, error) {
	const tendEvery = 2 * time.Second
	if f.ended() {
		return outcomeOf(&f.state, &f.tree), nil
	}
	steady, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- s.Ledger.Follow(steady, ledger.Tree(f.root).After(f.after), func(commit ledger.Commit) error {
			f.fold(commit)
			if f.ended() {
				return ledger.ErrStop
			}
			return nil
		})
	}()
	for cancelled, tick := ctx.Done(), time.Tick(tendEvery); ; {
		select {
		case err := <-ended:
			return outcomeOf(&f.state, &f.tree), err
		case err := <-failed:
			return protocol.Outcome{}, err
		case <-cancelled:
			cancelled = nil
		case <-tick:
		}
		cause, taken := context.Cause(ctx), false
		if cause != nil && !errors.Is(cause, bus.ErrCancelled) {
			return protocol.Outcome{}, cause
		}
		var err error
		if cause != nil {
			taken, err = s.control(steady, protocol.ControlRequest{Session: f.root, Interrupt: true})
		}
		if err == nil && !taken {
			err = tend(steady, cause != nil)
		}
		if err != nil {
			return protocol.Outcome{}, err
		}
	}
}
