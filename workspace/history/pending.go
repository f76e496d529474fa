package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

// endings returns, by session, the events that would end the turns that a crash left open. They depend on each
// session's last sequence number, so they are valid only until it records something else.
func (h *History) endings(ctx context.Context, t *timeline) map[string][]events.Payload {
	stored := map[string][]events.Event{}
	for _, event := range t.events {
		if event.Seq > 0 {
			stored[event.Session] = append(stored[event.Session], event)
		}
	}
	endings := map[string][]events.Payload{}
	for _, m := range slices.Backward(t.order) {
		endings[m.id] = h.options.EndTurn(stored[m.id], func(call string) events.ToolFinished {
			return events.ToolFinished{
				Output:      "Kamaji stopped during this call, so its outcome is unknown. It was not run again.",
				FileHistory: h.Recover(ctx, m.Workspace, protocol.CallRef{Session: m.id, Call: call}),
			}
		})
	}
	return endings
}

// foldPending adds to a timeline what is not in the ledger yet: the ends of crashed turns, and what jobs wrote after
// their session's last call. Given the root's writer, it also commits the jobs' changes.
func (h *History) foldPending(ctx context.Context, t *timeline, crashed bool, root *ledger.Writer) (err error) {
	if crashed {
		endings := h.endings(ctx, t)
		for _, m := range slices.Backward(t.order) {
			for _, data := range endings[m.id] {
				t.apply(m.uncommitted(data))
			}
		}
	}
	for _, m := range t.order {
		if m.Workspace != "" && !m.inTurn && h.HasUnreported(m.Workspace, m.id) {
			err = errors.Join(err, h.foldJobWrites(ctx, t, m, root))
		}
	}
	return err
}

func (m *member) uncommitted(data events.Payload) events.Event {
	return events.Event{Session: m.id, Agent: m.agent, Time: time.Now(), Type: data.EventType(), Data: data}
}

// commitAll commits the root's events last, because they mark the transaction as committed.
func (h *History) commitAll(ctx context.Context, t *timeline, root *ledger.Writer, bySession map[string][]events.Payload) error {
	for _, m := range slices.Backward(t.order) {
		if len(bySession[m.id]) == 0 {
			continue
		}
		if _, err := h.commitTo(ctx, t, m, root, bySession[m.id]...); err != nil {
			return err
		}
		for _, data := range bySession[m.id] {
			if id := events.FinishedID(data); id != "" {
				h.Recorded(protocol.CallRef{Session: m.id, Call: id})
			}
		}
	}
	return nil
}

// commitTo takes the root's writer, and claims a child's session when it needs to. It returns the last event.
func (h *History) commitTo(ctx context.Context, t *timeline, m *member, root *ledger.Writer, all ...events.Payload) (events.Event, error) {
	if m.id == t.root {
		return commit(ctx, root, m.agent, all)
	}
	child, err := h.options.Ledger.Claim(ctx, t.root, m.id, func(ledger.Commit) {})
	if err != nil {
		return events.Event{}, err
	}
	defer child.Close()
	return commit(ctx, child, m.agent, all)
}

func commit(ctx context.Context, writer *ledger.Writer, agent string, payloads []events.Payload) (last events.Event, err error) {
	for _, data := range payloads {
		if last, err = writer.Stage(agent, data); err != nil {
			return last, err
		}
	}
	_, err = writer.Commit(ctx)
	return last, err
}
