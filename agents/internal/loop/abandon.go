package loop

import "github.com/kamaji/kamaji/events"

// Abandon interrupts the open turn, if there is one, and returns the events that end it without running anything.
// cutOff supplies the output and the file changes of each call that has started.
func (s *State) Abandon(cutOff func(call string) events.ToolFinished) (ending []events.Payload) {
	record := func(data events.Payload) {
		ending = append(ending, data)
		s.Apply(events.Event{Session: s.ID, Agent: s.Agent, Seq: s.Seq + 1, Data: data})
	}
	if s.Turn.Open && !s.Turn.Interrupted {
		record(events.TurnInterrupted{})
	}
	// Each call, child and job needs only a few events. The limit is for an inconsistent imported session.
	limit := 6 * (1 + len(s.Turn.Calls) + len(s.Turn.Children) + len(s.Turn.jobs))
	for due := s.Next(); len(due) > 0 && len(ending) < limit; due = s.Next() {
		switch action := due[0].(type) {
		case Record:
			record(action.Event)
		case Prepare:
			record(Interrupted(action.Call))
		case AwaitAnswer:
			record(Interrupted(action.Call))
		case AwaitResult:
			start, result := action.Call.Start, cutOff(action.Call.ID)
			result.Call, result.Tool, result.Title = start.Call, start.Tool, start.Title
			result.Status = events.StatusUnknown
			record(result)
		}
	}
	if s.Turn.Open {
		record(events.TurnFinished{Reason: events.ReasonCancelled, Message: "interrupted"})
	}
	return ending
}
