package agents

import (
	"fmt"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
)

// EndTurn returns the events that end a session's open turn as an interrupt would, without running anything.
// cutOff supplies the output and the file changes of each call that has started.
func EndTurn(session []events.Event, cutOff func(call string) events.ToolFinished) []events.Payload {
	var state loop.State
	for _, event := range session {
		state.Apply(event)
	}
	return state.Abandon(cutOff)
}

// Rederive runs the loop over the events of a top-level session and its children,
// in the ledger's order, with no model and no effect. It derives every step and
// every model request again, and its error names the first event that differs.
func Rederive(recorded []events.Event) error {
	// A fork's events up to its SessionForked came from another session, and are not compared.
	inherited := map[string]uint64{}
	for _, event := range recorded {
		if _, forked := event.Data.(events.SessionForked); forked {
			inherited[event.Session] = event.Seq
		}
	}
	var rederiver loop.Rederiver
	for _, event := range recorded {
		if err := rederiver.Apply(event); err != nil && event.Seq > inherited[event.Session] {
			return fmt.Errorf("session %s, event %d (%s) differs from what this version derives:\n%w",
				event.Session, event.Seq, event.Type, err)
		}
	}
	return nil
}
