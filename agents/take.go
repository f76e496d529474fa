package agents

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/clock"
	"github.com/kamaji/kamaji/internal/metrics"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

// TakeOptions says how a serve process takes its share of a cluster's turns.
type TakeOptions struct {
	Capacity int           // the most turns that it runs at once
	Limits   events.Limits // caps for each turn's limits
	Log      *slog.Logger
}

type lease = bus.Lease[protocol.TurnRequest]

type taker struct {
	*Service
	TakeOptions
	from  *bus.Consumer[protocol.TurnRequest]
	slots chan struct{}
	turns sync.WaitGroup
}

// Take runs turns from the cluster's queue until ctx ends, then hands the open ones to other serve processes. wait
// returns when that is done.
func (s *Service) Take(ctx context.Context, options TakeOptions) (wait func(), _ error) {
	queue, err := s.queue()
	t := &taker{Service: s, TakeOptions: options, slots: make(chan struct{}, options.Capacity)}
	if err == nil {
		t.from, err = queue.Consumer(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("open the queue of turns: %w", err)
	}
	t.Metrics.WatchServe(t.state)
	work, abandon := context.WithCancelCause(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { abandon(bus.ErrAbandoned) })
	t.turns.Go(func() { t.take(work) })
	return func() {
		t.turns.Wait()
		t.Bus.Flush()
	}, nil
}

func (t *taker) take(ctx context.Context) {
	const batch, pause = 32, 100 * time.Millisecond
	for ctx.Err() == nil {
		room := min(cap(t.slots)-len(t.slots), batch) // only this goroutine fills slots
		if room == 0 {
			_ = clock.Sleep(ctx, pause)
			continue
		}
		err := t.from.Take(ctx, room, func(job *lease) {
			t.slots <- struct{}{}
			t.turns.Go(func() {
				defer func() { <-t.slots }()
				t.work(ctx, job)
			})
		})
		if err != nil && clock.Sleep(ctx, pause) == nil {
			t.Log.Warn("cannot take turns", "error", err)
		}
	}
}

func (t *taker) work(ctx context.Context, job *lease) {
	request, log := job.Job, t.Log.With("session", job.Key)
	request.Session = job.Key
	request.Settings.Limits = loop.Capped(request.Settings.Limits, t.Limits)
	if ctx.Err() != nil {
		job.Return(0)
		return
	}
	outcome, err := t.runHere(ctx, request, func(resumed bool) {
		log.Info("turn taken", "workspace", request.Workspace, "resumed", resumed)
	})
	notify := func(final bool) {
		notRunTopic.Publish(t.Bus, bus.Token(request.Ticket), notRunReason{Text: err.Error(), Final: final})
	}
	switch {
	case err == nil:
		job.Finish()
		log.Info("turn finished", "reason", outcome.Reason, "steps", outcome.Spend.Steps, "cost_usd", outcome.Spend.CostUSD)
	case ctx.Err() != nil:
		job.Return(0)
		log.Info("turn handed over")
	case errors.Is(err, ledger.ErrBusy), errors.Is(err, ledger.ErrFenced):
		job.StopRenewing()
		notify(false)
		log.Info("turn left to another process", "cause", err)
	case noWorker(err):
		job.Return(time.Second)
		notify(false)
	case errors.As(err, &bus.InvalidError{}), errors.As(err, &ledger.DamageError{}):
		job.Finish()
		notify(true)
		log.Warn("turn refused", "error", err)
	default:
		job.Return(2 * time.Second)
		notify(false)
		log.Error("turn failed, and will be tried again", "error", err)
	}
}

func (t *taker) state() metrics.ServeState {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	queued, err := t.from.Waiting(ctx)
	return metrics.ServeState{
		Sessions: len(t.slots), Capacity: cap(t.slots), AwaitingWorker: int(t.awaiting.Load()), Queued: queued, QueuedKnown: err == nil,
	}
}
