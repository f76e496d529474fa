package protocol

import (
	"encoding/json"
	"slices"

	"github.com/kamaji/kamaji/events"
)

// Question is something that an agent waits for a person to answer: a
// permission or, if Permission is nil, the question tool's input.
type Question struct {
	CallRef
	// Askers names the personas from the one that asks up to the top-level one,
	// on whose behalf it does.
	Askers     []string
	Permission *events.PermissionRequested
	Input      QuestionInput
}

// Same reports whether two questions come from the same event.
func (q Question) Same(other Question) bool {
	return q.CallRef == other.CallRef && q.Permission == other.Permission
}

// Inbox folds a tree's events into its open questions, in one queue for all
// depths. The zero Inbox is ready to use.
type Inbox struct {
	Open []Question

	parents map[string]string
	agents  map[string]string
}

// Apply folds in the tree's next event.
func (in *Inbox) Apply(event events.Event) {
	if in.agents == nil {
		in.parents, in.agents = map[string]string{}, map[string]string{}
	}
	in.agents[event.Session] = event.Agent
	switch data := event.Data.(type) {
	case events.SessionStarted:
		in.parents[event.Session] = data.Parent
	case events.PermissionRequested:
		in.add(event.Session, data.Call, Question{Permission: &data})
	case events.ToolStarted:
		if input, asks := QuestionIn(data); asks {
			in.add(event.Session, data.Call, Question{Input: input})
		}
	case events.PermissionDecided:
		in.Remove(CallRef{event.Session, data.Call})
	case events.ToolFinished:
		in.Remove(CallRef{event.Session, data.Call})
	case events.TurnFinished: // a job's question about a host may still be open
		in.Open = slices.DeleteFunc(in.Open, func(q Question) bool { return q.Session == event.Session })
	case events.TurnResumed:
		// A resumed turn asks for each permission anew, and so will its children.
		in.Open = slices.DeleteFunc(in.Open, func(q Question) bool { return q.Permission != nil && in.under(event.Session, q.Session) })
	}
}

// QuestionIn returns what a call asks the user, if it does.
func QuestionIn(start events.ToolStarted) (input QuestionInput, asks bool) {
	var suggestion SuggestInput
	switch {
	case start.Tool == ToolQuestion && json.Unmarshal(start.Hosted, &input) == nil:
		return input, true
	case start.Tool == ToolSuggest && json.Unmarshal(start.Hosted, &suggestion) == nil:
		return suggestion.Question(), true
	}
	return input, false
}

func (in *Inbox) add(session, call string, question Question) {
	question.CallRef = CallRef{session, call}
	in.Remove(question.CallRef) // it is asked anew when the profile changes
	for ; session != ""; session = in.parents[session] {
		question.Askers = append(question.Askers, in.agents[session])
	}
	in.Open = append(in.Open, question)
}

func (in *Inbox) under(ancestor, session string) bool {
	for session != "" && session != ancestor {
		session = in.parents[session]
	}
	return session != ""
}

// Remove takes a question off the queue. A front end calls it when it has
// answered, without waiting for the event.
func (in *Inbox) Remove(call CallRef) {
	in.Open = slices.DeleteFunc(in.Open, func(q Question) bool { return q.CallRef == call })
}
