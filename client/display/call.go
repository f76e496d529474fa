package display

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

const titleLength = 400

// Call is a tool call, from the reply that made it to its result.
type Call struct {
	events.Call
	Plan    events.Plan
	Asking  bool      // it waits for a person
	Started time.Time // zero until it runs
	Result  *events.ToolFinished
	Child   *Agent            // that it delegated to
	Steps   []events.PlanStep // of the plan that it set
	Direct  bool              // no model made it, so none will sum up its result

	output *tail
}

func (a *Agent) addCalls(event events.Event, calls []events.Call) {
	_, direct := event.Data.(events.ToolRequested)
	for _, call := range calls {
		a.calls[call.ID] = &Entry{Kind: ToolCall, Call: &Call{Call: call, output: a.output(call.ID), Direct: direct}}
		a.add(event, a.calls[call.ID])
	}
}

func (a *Agent) applyCall(event events.Event) {
	call := func(id string) *Call {
		if entry := a.calls[id]; entry != nil {
			return entry.Call
		}
		return &Call{}
	}
	switch data := event.Data.(type) {
	case events.ToolRequested:
		a.addCalls(event, data.Calls)
	case events.PlanSet:
		a.Plan, call(data.Call).Steps = data.Steps, data.Steps
	case events.PermissionRequested:
		call(data.Call).Plan, call(data.Call).Asking = data.Plan, true
	case events.PermissionDecided:
		call(data.Call).Asking = false
	case events.ToolStarted:
		call(data.Call).Plan, call(data.Call).Started = data.Plan, event.Time
	case events.ToolFinished:
		call(data.Call).Result, call(data.Call).output = &data, nil
		a.outputs[data.Call] = nil
		delete(a.calls, data.Call)
	}
}

// Title is the call in one line.
func (c *Call) Title() string {
	return text.OneLine(cmp.Or(c.Plan.Title, c.Name+" "+text.Head(cmp.Or(c.Malformed, string(c.Input)), titleLength)), titleLength)
}

// Output is the end of what a running call has written.
func (c *Call) Output() string {
	if c.output == nil {
		return ""
	}
	return c.output.text
}

// Failed reports whether a call has ended, and not well.
func (c *Call) Failed() bool {
	return c.Result != nil && (c.Result.Status != events.StatusOK || c.Result.ExitCode != nil && *c.Result.ExitCode != 0)
}

// Pending returns the calls that have no result, in order.
func (a *Agent) Pending() (calls []*Call) {
	for i := len(a.Entries) - 1; i >= 0 && len(calls) < len(a.calls); i-- {
		if call := a.Entries[i].Call; call != nil && call.Result == nil {
			calls = append(calls, call)
		}
	}
	slices.Reverse(calls)
	return calls
}

// Edits returns the diffs of all that the agent and its children edited.
func (a *Agent) Edits() string {
	var diffs strings.Builder
	for _, agent := range a.family(nil) {
		for _, entry := range agent.Entries {
			if entry.Call != nil && entry.Call.Result != nil {
				diffs.WriteString(entry.Call.Result.Diff)
			}
		}
	}
	return diffs.String()
}

// Doing words what the agent is at, or how its last turn ended.
func (a *Agent) Doing() string {
	pending := a.Pending()
	switch {
	case !a.Open:
		return cmp.Or(string(a.Ended), "idle")
	case a.Stopping:
		return "stopping"
	case slices.ContainsFunc(pending, func(c *Call) bool { return c.Asking }):
		return "waiting for you"
	case len(pending) > 1:
		return "running " + console.Count(len(pending), "call")
	case len(pending) == 1:
		return pending[0].Title()
	case len(a.Drafts) > 0 && a.Drafts[len(a.Drafts)-1].Kind == Reply:
		return "writing"
	}
	return "thinking"
}
