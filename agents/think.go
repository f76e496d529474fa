package agents

import (
	"context"
	"errors"
	"time"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/clock"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
)

func (d *driver) think(work context.Context) {
	publish := protocol.Deltas(d.Bus, d.tree.root, protocol.Delta{Session: d.session, After: d.state.Seq})
	stream := func(delta models.Delta) {
		kind := protocol.DeltaText
		if delta.Reasoning {
			kind = protocol.DeltaReasoning
		}
		publish(kind, delta.Text)
	}
	digest := d.state.RequestDigest()
	d.request(work, d.state.Request(), stream, func(reply events.ModelReplied) events.Payload {
		reply.Calls = d.state.NameCalls(reply.Calls)
		reply.Request = digest
		return reply
	})
}

func (d *driver) compact(work context.Context, action loop.Compact) {
	d.request(work, action.Request, func(models.Delta) {}, func(reply events.ModelReplied) events.Payload {
		return action.Finish(reply)
	})
}

// request makes one attempt at a model request, and stages the reply or the failure.
func (d *driver) request(work context.Context, request models.Request, stream func(models.Delta),
	record func(events.ModelReplied) events.Payload,
) {
	request.Blob = d.Ledger.Blob
	model := d.model
	d.thinking = true
	d.spawn(func() func() {
		var reply events.ModelReplied
		d.slot.take(work)
		err := work.Err()
		spent := d.tree.spent() // by others, while this request waited
		if err == nil && !spent {
			reply, err = model.Reply(work, request, stream)
		}
		return func() {
			d.thinking = false
			failure := &models.Failure{Kind: events.FailurePermanent}
			switch {
			case spent, err != nil && work.Err() != nil:
			case err == nil:
				reply.Paid = reply.CostUSD == nil && model.Info().Paid
				d.stage(record(reply))
			case errors.As(err, &failure):
				d.stage(d.state.Failed(*failure))
			default:
				failure.Message = err.Error()
				d.stage(d.state.Failed(*failure))
			}
			d.tree.release(d.session)
		}
	})
}

// clockPoll is how soon a wait notices that the machine has slept through it.
const clockPoll = 30 * time.Second

// pause begins the wait that precedes the next request, and reports whether there is one. The request is made only
// afterwards, so that it holds what the user has said meanwhile.
func (d *driver) pause(work context.Context) bool {
	wait := d.state.Wait()
	if wait.For <= 0 || d.pausedAt == wait.Seq {
		return false
	}
	d.thinking, d.pausedAt = true, wait.Seq
	d.spawn(func() func() {
		end := time.Now().Add(wait.For)
		for left := wait.For; left > 0 && clock.Sleep(work, min(left, clockPoll)) == nil; {
			left = min(time.Until(end), time.Until(end.Round(0))) // the monotonic clock stops while the machine sleeps
		}
		return func() { d.thinking = false }
	})
	return true
}
