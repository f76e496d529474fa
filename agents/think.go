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

func (d *driver) think(work context.Context, action loop.Think) {
	publish := protocol.Deltas(d.Bus, d.tree.root, protocol.Delta{Session: d.session, After: d.state.Seq})
	stream := func(delta models.Delta) {
		kind := protocol.DeltaText
		if delta.Reasoning {
			kind = protocol.DeltaReasoning
		}
		publish(kind, delta.Text)
	}
	digest := d.state.RequestDigest()
	d.request(work, action.After, d.state.Request(), stream, func(reply events.ModelReplied) events.Payload {
		reply.Calls = d.state.NameCalls(reply.Calls)
		reply.Request = digest
		return reply
	})
}

func (d *driver) compact(work context.Context, action loop.Compact) {
	d.request(work, action.After, action.Request, func(models.Delta) {}, func(reply events.ModelReplied) events.Payload {
		return action.Finish(reply)
	})
}

// request makes one attempt at a model request, and stages the reply or the failure.
func (d *driver) request(work context.Context, after time.Duration, request models.Request, stream func(models.Delta),
	record func(events.ModelReplied) events.Payload,
) {
	request.Blob = d.Ledger.Blob
	model := d.model
	d.thinking = true
	d.spawn(func() func() {
		var reply events.ModelReplied
		d.slot.take(work)
		err := clock.Sleep(work, after)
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
