package toolworkers

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// claimTTL bounds the table's size. For an older call, a missing claim proves nothing.
const claimTTL = 7 * 24 * time.Hour

var errClaimed = errors.New("another run has claimed the call")

// Claims use a create-only write to choose the one worker of a cluster that runs a call with side effects.
type Claims struct {
	table *bus.Table
}

func OpenClaims(ctx context.Context, b *bus.Bus) (*Claims, error) {
	table, err := b.Table(ctx, "claims", claimTTL)
	return &Claims{table}, err
}

// claimable reports whether a claim can tell if a call has run. On an embedded bus,
// a local session's calls take none.
func (s *service) claimable(approved approval, repeat bool) bool {
	conclusive := !repeat || s.Bus.External() && time.Since(approved.at) < claimTTL/2
	return s.Claims != nil && conclusive && !repeatable(s.kindOf(approved.started.Tool), approved.started)
}

// claimAttempt is one run's attempt at a call's claim, made when it is first needed.
type claimAttempt struct {
	// win fails with [errClaimed] if another run was first.
	win    func() error
	holder string // the address of that run's process
}

func unclaimed() *claimAttempt { return &claimAttempt{win: func() error { return nil }} }

func (s *service) attemptClaim(ctx context.Context, call protocol.CallRef) *claimAttempt {
	own := &claimAttempt{}
	own.win = sync.OnceValue(func() error {
		// The unique id lets a retry tell its own write from that of an earlier run in this process.
		mark := s.Address + " " + nuid.Next()
		held, err := s.Claims.table.Create(ctx, bus.Token(call.Session+" "+call.Call), []byte(mark))
		own.holder, _, _ = strings.Cut(string(held), " ")
		if err == nil && string(held) != mark {
			return errClaimed
		}
		return err
	})
	return own
}

// runClaimed runs a call if nobody has, and else gets the result from the worker
// that did. It reports false if that one is gone.
func (s *service) runClaimed(ctx context.Context, request protocol.RunRequest, approved approval) (events.ToolFinished, bool, error) {
	own := s.attemptClaim(context.WithoutCancel(ctx), refOf(request.Job))
	done := s.perform(ctx, request, approved, own)
	// Even reporting that the call did not run needs the claim.
	err := own.win()
	switch {
	case err == nil:
		result, err := s.report(ctx, request, approved, done)
		return result, true, err
	case !errors.Is(err, errClaimed):
		return events.ToolFinished{}, true, err
	case own.holder == s.Address || own.holder == "" || own.holder == request.Lost:
		return events.ToolFinished{}, false, nil
	}
	result, err := protocol.RunCall.CallAt(ctx, s.Bus, own.holder, request)
	return result, !errors.Is(err, bus.ErrGone), err
}
