package loop

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

const reviewer = "moe"

// Child is an agent that this session gave a task in this turn. It is at work, or
// done and not yet collected, until it is Reported.
type Child struct {
	protocol.TaskInput
	Name     string // such as kamaji-1; the same in a replay, unlike its session's id
	Call     string // that started it
	Reported bool
	// SentBack counts its turns after the first, and Advice is what the parent said for the latest.
	SentBack int
	Advice   string

	collector string // the call whose result is to be its report
	settler   string // the call that is settling its conflicts
	conflicts []string
}

func (s *State) nextChildName(agent string) string {
	return fmt.Sprintf("%s-%d", strings.ToLower(strings.TrimPrefix(strings.TrimSpace(agent), "@")), s.childCount+1)
}

func (s *State) adopt(call *Call, task protocol.TaskInput) {
	call.Child = &Child{TaskInput: task, Name: s.nextChildName(task.Agent), Call: call.ID}
	if !task.Background {
		call.Child.collector = call.ID
	}
	s.childCount++
	s.Turn.Children = append(s.Turn.Children, call.Child)
}

// Delegated reports whether the session has ever had a child.
func (s *State) Delegated() bool { return s.childCount > 0 }

// Collects reports whether the call's result is to be its child's report.
func (c *Call) Collects() bool { return c.Child != nil && c.Child.collector == c.ID }

func hostedInput[Input any](call *Call, tool string) (input Input, ok bool) {
	return input, call.Start.Tool == tool && json.Unmarshal(call.Start.Hosted, &input) == nil
}

// linkChild finds the child that a call which has just started is about.
func (s *State) linkChild(call *Call) {
	if task, ok := hostedInput[protocol.TaskInput](call, protocol.ToolTask); ok {
		// A workflow's step is over only when its agent is.
		task.Background = task.Background && s.Turn.Goal == events.GoalAnswer
		s.adopt(call, task)
	}
	order, ok := hostedInput[protocol.ManagerInput](call, protocol.ToolManager)
	if !ok || order.Action == protocol.ManagerList {
		return
	}
	at := slices.IndexFunc(s.Turn.Children, func(child *Child) bool {
		if order.Name == "" {
			return order.Action == protocol.ManagerWait && child.uncollected()
		}
		return strings.EqualFold(child.Name, strings.TrimSpace(order.Name))
	})
	if at < 0 {
		return
	}
	call.Child = s.Turn.Children[at]
	if order.Action.Collects() && call.Child.uncollected() {
		call.Child.collector = call.ID
	} else if order.Action.Settles() {
		call.Child.linkSettling(call, order)
	}
}

func (c *Child) uncollected() bool { return !c.Reported && c.collector == "" }

// settleChild follows a call's result.
func (s *State) settleChild(call *Call) {
	succeeded := call.Result.Status == events.StatusOK
	if suggestion, ok := hostedInput[protocol.SuggestInput](call, protocol.ToolSuggest); ok && succeeded && accepted(call.Result) {
		s.adopt(call, protocol.TaskInput{Agent: reviewer, Prompt: "Review this: " + suggestion.Review, Background: true})
		return
	}
	s.Turn.noteConflicts(call)
	if call.Collects() || call.Child != nil && call.Child.Call == call.ID && !succeeded {
		call.Child.Reported = true
	}
}

// Offered is the metadata of the result of a question that can be accepted.
type Offered struct {
	Accepted bool `json:"accepted"`
}

func accepted(result events.ToolFinished) bool {
	var answer Offered
	return json.Unmarshal(result.Metadata, &answer) == nil && answer.Accepted
}

// Ending returns what to record when the turn would end so. No child outlives its
// parent's turn: they are waited for if it is done, and stopped if it is not. Nor
// does a command that only took long.
func (s *State) Ending(end events.TurnFinished) events.Payload {
	order := protocol.ManagerInput{Action: protocol.ManagerStop}
	if end.Reason == events.ReasonDone {
		order.Action = protocol.ManagerWait
	}
	var calls []events.Call
	for _, child := range s.Turn.Children {
		order.Name = child.Name
		if child.uncollected() {
			calls = append(calls, events.Call{Name: protocol.ToolManager, Input: encode(order)})
		}
	}
	if calls != nil {
		return events.ToolRequested{Calls: s.NameCalls(calls), Purpose: events.ForChildren}
	}
	calls = s.Turn.jobCalls(end.Reason)
	if calls != nil {
		return events.ToolRequested{Calls: s.NameCalls(calls), Purpose: events.ForJobs}
	}
	end.Message = s.withUnmerged(end.Message)
	return end
}

// startCollecting is not judged: it only ends work that was, and a rule that
// denied it would leave the turn no way to end.
func startCollecting(call *Call) events.ToolStarted {
	var order protocol.ManagerInput
	_ = json.Unmarshal(call.Input, &order) // Ending wrote it
	return events.ToolStarted{Call: call.ID, Hosted: call.Input, Plan: events.Plan{
		Tool: call.Name, Title: fmt.Sprintf("%s %s %s", call.Name, order.Action, order.Name), Effects: events.Effects{Delegates: true},
	}}
}

// NeedsCopy reports whether a child that is about to start could write while
// something else does. writes tells whether an agent may change files.
func (s *State) NeedsCopy(child *Child, writes func(agent string) bool) bool {
	if !writes(child.Agent) {
		return false
	}
	if child.Background {
		return true // its parent works on
	}
	if s.Turn.Goal == events.GoalWorkflow {
		return s.Turn.flow.couldOverlap(child.Call, writes)
	}
	return slices.ContainsFunc(s.Turn.Children, func(other *Child) bool {
		return other != child && !other.Reported && writes(other.Agent)
	})
}

// OnlyAwaitsChildren reports whether an agent has nothing to do itself.
func OnlyAwaitsChildren(due []Action) bool {
	return len(due) > 0 && !slices.ContainsFunc(due, func(action Action) bool {
		awaited, ok := action.(AwaitResult)
		return !ok || !awaited.Call.Effects.Delegates
	})
}

// encode is for the loop's own inputs, which always encode.
func encode(input any) json.RawMessage {
	encoded, _ := json.Marshal(input)
	return encoded
}
