// Package scripted is a model whose replies are written in advance, for tests
// and the demo.
package scripted

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

// Name is the model's name in the ledger.
const Name = "scripted/script"

// Script chooses the reply to a request.
type Script func(context.Context, models.Request) (events.ModelReplied, error)

// Model plays a script.
type Model struct {
	Script Script
	Window int           // 200,000 if zero
	Pace   time.Duration // between streamed words
}

// Open is a [models.Opener] that gives this model for every name.
func (m Model) Open(context.Context, string) (models.Model, error) { return m, nil }

// Info implements [models.Model].
func (m Model) Info() models.Info {
	return models.Info{Name: Name, Window: cmp.Or(m.Window, 200_000), Priced: true}
}

// Reply implements [models.Model].
func (m Model) Reply(ctx context.Context, request models.Request, stream func(models.Delta)) (events.ModelReplied, error) {
	reply, err := m.Script(ctx, request)
	if err != nil {
		return reply, err
	}
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		stream(models.Delta{Text: word})
		select {
		case <-ctx.Done():
			return events.ModelReplied{}, ctx.Err()
		case <-time.After(m.Pace):
		}
	}
	reply.Model = Name
	reply.Stop = cmp.Or(reply.Stop, events.StopEnd)
	reply.CostUSD = cmp.Or(reply.CostUSD, new(0.0))
	return reply, nil
}

// Steps gives the n-th reply to a history that holds n replies, and the last one
// from then on. It keeps no state, so it serves a resumed session too.
func Steps(replies ...events.ModelReplied) Script {
	return func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		done := 0
		for _, message := range request.Messages {
			if message.Role == models.Assistant {
				done++
			}
		}
		return replies[min(done, len(replies)-1)], nil
	}
}

// Say is a reply of text alone.
func Say(text string) events.ModelReplied { return events.ModelReplied{Text: text} }

// Use is a reply that calls tools: names alternate with their arguments in JSON.
func Use(namesAndArguments ...string) events.ModelReplied {
	var reply events.ModelReplied
	for i := 0; i+1 < len(namesAndArguments); i += 2 {
		reply.Calls = append(reply.Calls, models.NewCall("", namesAndArguments[i], namesAndArguments[i+1]))
	}
	return reply
}
