package history

import (
	"context"
	"slices"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

// openTurn is as much of a session's state as it takes to end its turn.
type openTurn struct {
	open        bool
	interrupted bool
	unanswered  []events.Call
}

func (t *openTurn) apply(data events.Payload) {
	switch data := data.(type) {
	case events.TurnStarted:
		*t = openTurn{open: true}
	case events.TurnInterrupted:
		t.interrupted = true
	case events.TurnFinished:
		*t = openTurn{}
	case events.ModelReplied:
		t.unanswered = append(t.unanswered, data.Calls...)
	case events.ToolRequested:
		t.unanswered = append(t.unanswered, data.Calls...)
	case events.ToolFinished:
		t.unanswered = slices.DeleteFunc(t.unanswered, func(call events.Call) bool { return call.ID == data.Call })
	}
}

// ending returns the events that end a session's turn, if it is open, as an
// interrupt would. cutOff gives the result of a call that had started.
func (m *member) ending(cutOff func(call string) events.ToolFinished) []events.Payload {
	if !m.turn.open {
		return nil
	}
	var ending, started []events.Payload
	if !m.turn.interrupted {
		ending = append(ending, events.TurnInterrupted{})
	}
	for _, call := range m.turn.unanswered {
		start, begun := m.starts[call.ID]
		if !begun {
			ending = append(ending, events.ToolFinished{
				Call: call.ID, Tool: call.Name, Status: events.StatusError, Output: "Not run: the user interrupted the turn.",
			})
			continue
		}
		result := cutOff(call.ID)
		result.Call, result.Tool, result.Title, result.Status = call.ID, start.Tool, start.Title, events.StatusUnknown
		started = append(started, result)
	}
	return append(append(ending, started...), events.TurnFinished{Reason: events.ReasonCancelled, Message: "interrupted"})
}

// endTurns returns, by session, the events that end the turns which a crash left
// open, and folds them in as if they were recorded.
func (h *History) endTurns(ctx context.Context, t *timeline) map[string][]events.Payload {
	endings := map[string][]events.Payload{}
	for _, m := range slices.Backward(t.order) {
		endings[m.id] = m.ending(func(call string) events.ToolFinished {
			return events.ToolFinished{
				Output:      "Kamaji stopped during this call, so its outcome is unknown. It was not run again.",
				FileHistory: h.Recover(ctx, m.Workspace, protocol.CallRef{Session: m.id, Call: call}),
			}
		})
		for _, data := range endings[m.id] {
			t.apply(events.Event{Session: m.id, Agent: m.agent, Time: time.Now(), Type: data.EventType(), Data: data})
		}
	}
	return endings
}

// recordEndings commits the root's events last, as they are the proof.
func (h *History) recordEndings(ctx context.Context, t *timeline, root *ledger.Writer, endings map[string][]events.Payload) error {
	for _, m := range slices.Backward(t.order) {
		if len(endings[m.id]) == 0 {
			continue
		}
		writer := root
		if m.id != t.root {
			var err error
			if writer, err = h.options.Ledger.Claim(ctx, t.root, m.id, func(ledger.Commit) {}); err != nil {
				return err
			}
			defer writer.Close()
		}
		if err := commit(ctx, writer, m.agent, endings[m.id]); err != nil {
			return err
		}
		for _, data := range endings[m.id] {
			if result, ok := data.(events.ToolFinished); ok {
				h.Recorded(protocol.CallRef{Session: m.id, Call: result.Call})
			}
		}
	}
	return nil
}

func commit(ctx context.Context, writer *ledger.Writer, agent string, payloads []events.Payload) error {
	for _, data := range payloads {
		if _, err := writer.Stage(agent, data); err != nil {
			return err
		}
	}
	_, err := writer.Commit(ctx)
	return err
}
