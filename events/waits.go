package events

import (
	"slices"
	"strings"
)

// Waits lists the calls of one session that wait for a person, oldest first.
type Waits struct {
	Asks      []string `json:"asks,omitempty"`      // for permission
	Questions []string `json:"questions,omitempty"` // of the question and suggest tools, and of MCP servers
}

// Apply folds in the session's next event.
func (w *Waits) Apply(data Payload) {
	switch data := data.(type) {
	case PermissionRequested:
		w.remove(data.Call) // it is asked again when the profile changes
		w.Asks = append(w.Asks, data.Call)
	case ToolStarted:
		if len(data.Hosted) > 0 && (data.Tool == "question" || data.Tool == "suggest") {
			w.Questions = append(w.Questions, data.Call)
		}
	case QuestionAsked:
		w.Questions = append(w.Questions, data.Call)
	case QuestionAnswered:
		w.remove(data.Call)
	case PermissionDecided:
		w.remove(data.Call)
	case ToolFinished:
		w.remove(data.Call)
	case TurnResumed: // a resumed turn asks for each permission again
		w.Asks = nil
		w.Questions = slices.DeleteFunc(w.Questions, func(id string) bool { return strings.Contains(id, questionInfix) })
	case TurnFinished:
		*w = Waits{}
	}
}

func (w *Waits) remove(call string) {
	same := func(other string) bool { return other == call || isQuestionOf(other, call) }
	w.Asks = slices.DeleteFunc(w.Asks, same)
	w.Questions = slices.DeleteFunc(w.Questions, same)
}

// WaitsFor reports whether a call waits for a person.
func (w *Waits) WaitsFor(call string) bool {
	return slices.Contains(w.Asks, call) ||
		slices.ContainsFunc(w.Questions, func(id string) bool { return id == call || isQuestionOf(id, call) })
}
