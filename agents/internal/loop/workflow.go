package loop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/agents/workflow/template"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

const failureLength = 2000

// flow is a running workflow. Each step is one call, requested once its needs have finished, so a resume repeats none.
type flow struct {
	events.WorkflowStarted
	calls map[string]*Call // by step
}

func StepCall(step events.WorkflowStep, values template.Values) (events.Call, error) {
	if step.Agent == "" {
		input, err := template.Input(step.Input, values)
		return events.Call{ID: step.ID, Name: step.Tool, Input: input}, err
	}
	prompt, err := template.Text(step.Prompt, values)
	return events.Call{ID: step.ID, Name: protocol.ToolTask, Input: encode(protocol.TaskInput{Agent: step.Agent, Prompt: prompt})}, err
}

func (f *flow) value(reference template.Reference) string {
	call := f.calls[reference.Step]
	switch {
	case call == nil:
		return f.Inputs[reference.Input]
	case reference.Field == template.Status:
		return string(call.Result.Status)
	}
	return stepOutput(call)
}

// stepOutput drops the final line ends, as the shell's $(...) does, and a child's record.
func stepOutput(call *Call) string {
	output := call.Result.Output
	if at := strings.LastIndex(output, recordHeading); at >= 0 && call.Collects() && call.Result.Status == events.StatusOK {
		output = output[:at]
	}
	return strings.TrimRight(output, "\r\n")
}

func (f *flow) finished(id string) bool { return f.calls[id] != nil && f.calls[id].Phase == Finished }

// failure returns the first step that stops the workflow. A denial always does.
func (f *flow) failure() (events.WorkflowStep, bool) {
	for _, step := range f.Steps {
		if !f.finished(step.ID) {
			continue
		}
		if status := f.calls[step.ID].Result.Status; status == events.StatusDenied || status != events.StatusOK && !step.MayFail {
			return step, true
		}
	}
	return events.WorkflowStep{}, false
}

// nextRequest returns the call of a step that is ready, or nil.
func (s *State) nextRequest() events.Payload {
	f := &s.Turn.flow
	if _, failed := f.failure(); failed || s.Turn.Interrupted {
		return nil
	}
	for _, step := range f.Steps {
		if f.calls[step.ID] != nil || slices.ContainsFunc(step.Needs, func(id string) bool { return !f.finished(id) }) {
			continue
		}
		call, err := StepCall(step, f.value)
		if err != nil { // a value is not allowed where the template puts it
			call.Input, call.Malformed = []byte("{}"), err.Error()
		}
		return events.ToolRequested{Calls: s.NameCalls([]events.Call{call}), Purpose: events.ForStep, Step: step.ID}
	}
	return nil
}

func (f *flow) end() events.TurnFinished {
	step, failed := f.failure()
	if !failed {
		return events.TurnFinished{Reason: events.ReasonDone}
	}
	call := f.calls[step.ID]
	end := events.TurnFinished{Reason: events.ReasonError,
		Message: fmt.Sprintf("the step %s (line %d) ended as %s, and %d of %d steps were not run:\n%s",
			step.ID, step.Line, call.Result.Status, len(f.Steps)-len(f.calls), len(f.Steps), text.Clip(call.Result.Output, failureLength))}
	if reportIn(call.Result).Reason == events.ReasonLimit {
		end.Reason = events.ReasonLimit
	}
	return end
}

// answer is the output of the steps that no other needs.
func (f *flow) answer() string {
	last := slices.DeleteFunc(slices.Clone(f.Steps), func(step events.WorkflowStep) bool {
		return f.calls[step.ID] == nil ||
			slices.ContainsFunc(f.Steps, func(other events.WorkflowStep) bool { return slices.Contains(other.Needs, step.ID) })
	})
	parts := make([]string, len(last))
	for i, step := range last {
		parts[i] = stepOutput(f.calls[step.ID])
		if len(last) > 1 {
			parts[i] = "## " + step.ID + "\n" + parts[i]
		}
	}
	return strings.Join(parts, "\n\n")
}

// couldOverlap reports whether a step that may write could run during a call.
func (f *flow) couldOverlap(call string, writes func(agent string) bool) bool {
	after := map[string]bool{} // the call's step, and those that wait for it
	for id, made := range f.calls {
		after[id] = made.ID == call
	}
	for grew := true; grew; {
		grew = false
		for _, step := range f.Steps {
			if !after[step.ID] && slices.ContainsFunc(step.Needs, func(id string) bool { return after[id] }) {
				after[step.ID], grew = true, true
			}
		}
	}
	return slices.ContainsFunc(f.Steps, func(step events.WorkflowStep) bool {
		return !after[step.ID] && !f.finished(step.ID) && (step.Agent == "" || writes(step.Agent))
	})
}
