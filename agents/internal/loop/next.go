package loop

import (
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

// Action is something that is due. [Record] and [Prepare] change nothing outside
// the ledger; the others may begin only once all events so far are committed.
type Action interface{ isAction() }

type (
	// Record adds an event that follows from the state alone.
	Record struct{ Event events.Payload }
	// Prepare has a call planned and judged: see [State.Planned] and [State.Judged].
	Prepare struct{ Call *Call }
	// AwaitAnswer waits for a person: see [State.Answered].
	AwaitAnswer struct{ Call *Call }
	// AwaitResult runs a started call, or settles it after a crash.
	AwaitResult struct{ Call *Call }
	// Think asks the model for its next step.
	Think struct{ After time.Duration }
	// Compact asks the model for a summary.
	Compact struct {
		Compaction
		After time.Duration
	}
)

func (Record) isAction()      {}
func (Prepare) isAction()     {}
func (AwaitAnswer) isAction() {}
func (AwaitResult) isAction() {}
func (Think) isAction()       {}
func (Compact) isAction()     {}

// Next returns what is due: one action, or all that are awaited. It returns
// none when no turn is open.
func (s *State) Next() []Action {
	if !s.Turn.Open {
		return nil
	}
	if request := s.nextRequest(); request != nil {
		return []Action{Record{request}}
	}
	if s.Turn.unfinished > 0 {
		return s.nextForCalls()
	}
	return []Action{s.nextStep()}
}

func (s *State) nextForCalls() []Action {
	var awaited []Action
	for _, call := range s.Turn.Calls {
		switch {
		case call.Phase == Finished:
		case call.Phase == Started && call.Start.Tool == protocol.ToolPlan:
			return []Action{Record{s.nextForPlan(call)}}
		case call.Phase == Started:
			awaited = append(awaited, AwaitResult{call})
		case s.Turn.purpose == events.ForChildren:
			return []Action{Record{startCollecting(call)}}
		case s.Turn.Interrupted && !call.StopsJob():
			return []Action{Record{Interrupted(call)}}
		case call.Malformed != "" && s.Turn.Goal == events.GoalWorkflow:
			return []Action{Record{refuse(call, call.Name, "Not run: "+call.Malformed)}}
		case call.Malformed != "":
			return []Action{Record{refuse(call, call.Name, "Not run: the arguments were cut off or were not a JSON object. "+
				"Send the call again, whole; if it was long, split the work. Received: "+text.Clip(call.Malformed, 400))}}
		case call.Phase == Deferred && s.behindJob(call):
			return []Action{Record{refuse(call, call.Name, "Not run: an earlier command of this reply is still running. Make the call again when that job has ended.")}}
		case call.Phase == Asked:
			awaited = append(awaited, AwaitAnswer{call})
		case call.Phase == New || !s.mustWait(call, call.Effects):
			return []Action{Prepare{call}}
		}
	}
	return awaited
}

func (s *State) nextStep() Action {
	turn := &s.Turn
	wait := time.Duration(turn.failure.RetryInMS) * time.Millisecond
	switch {
	case turn.Interrupted:
		return s.finish(events.ReasonCancelled, "interrupted")
	case turn.Goal == events.GoalCalls, turn.Goal == events.GoalCompact && (turn.compacted || !s.compactable()):
		return s.finish(events.ReasonDone, "")
	case turn.Goal == events.GoalWorkflow:
		return Record{s.Ending(turn.flow.end())}
	case s.gaveUp():
		return s.finish(events.ReasonError, turn.failure.Message)
	case turn.Goal == events.GoalCompact:
		return Compact{s.planCompaction(byUser), wait}
	case len(s.inbox) > 0:
		return Record{events.SteeringDelivered{}}
	case turn.stop != "":
		return s.conclude()
	case turn.profileUntold:
		return Record{s.profileNotice()}
	}
	if action := s.checkRepetition(); action != nil {
		return action
	}
	if problem := s.cannotFit(); problem != "" {
		return s.finish(events.ReasonError, problem)
	}
	if reason := s.compactionDue(); reason != "" {
		return Compact{s.planCompaction(reason), wait}
	}
	return Think{After: wait}
}

func (s *State) finish(reason events.Reason, message string) Action {
	return Record{s.Ending(events.TurnFinished{Reason: reason, Message: message})}
}

// Interrupted is the result of a call that an interrupt kept from starting.
func Interrupted(call *Call) events.ToolFinished {
	return refuse(call, call.Name, "Not run: the user interrupted the turn.")
}
