package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

const titleLength = 400

// Call is a tool call, from the reply that made it to its result.
type Call struct {
	events.Call
	Plan    events.Plan
	Decided *events.PermissionDecided
	Started time.Time // zero until it runs
	Result  *events.ToolFinished
	Child   *Agent            // that it delegated to
	Steps   []events.PlanStep // of the plan that it set
	Direct  bool              // no model made it, so none will sum up its result
	Purpose events.Purpose    // of a direct call

	output      *tail
	waits       *events.Waits // of its session
	interrupted bool          // it ended badly after its turn was told to stop
}

func (a *Agent) addCalls(event events.Event, calls []events.Call) {
	request, direct := event.Data.(events.ToolRequested)
	for _, call := range calls {
		made := &Call{Call: call, Direct: direct, Purpose: request.Purpose, output: a.output(call.ID), waits: a.waits}
		a.calls[call.ID] = &Entry{Kind: ToolCall, Call: made}
		a.add(event, a.calls[call.ID])
	}
}

// advance returns a call that has no result yet, and reports the step that it takes.
func (a *Agent) advance(id string, step Step) *Call {
	entry := a.calls[id]
	if entry == nil {
		return &Call{} // a running job asks about a host after its call has ended
	}
	a.changes = append(a.changes, Change{entry, a, step})
	return entry.Call
}

func (a *Agent) applyCall(event events.Event) {
	switch data := event.Data.(type) {
	case events.ToolRequested:
		a.addCalls(event, data.Calls)
	case events.PlanSet:
		a.Plan = data.Steps
		a.advance(data.Call, Planned).Steps = data.Steps
	case events.PermissionRequested:
		if call := a.advance(data.Call, Asked); call.Started.IsZero() { // later, it is about a host that the command wants
			call.Plan = data.Plan
		}
	case events.PermissionDecided:
		a.advance(data.Call, Decided).Decided = &data
	case events.ToolStarted:
		call := a.advance(data.Call, Started)
		call.Plan, call.Started = data.Plan, event.Time
	case events.ToolFinished:
		call := a.advance(data.Call, Finished)
		call.Result, call.output = &data, nil
		call.interrupted = a.Stopping && call.Failed()
		a.outputs[data.Call] = nil
		delete(a.calls, data.Call)
	}
}

// State is how far a call or an agent has come.
type State string

// The states.
const (
	Queued      State = "queued"
	Waiting     State = "waiting" // for a person
	Running     State = "running"
	Done        State = "done"
	Failed      State = "failed"
	Denied      State = "denied"
	Interrupted State = "interrupted"
	Unknown     State = "unknown" // a crash cut it off
)

// Status returns a call's state, and a few words to show beside its title. live tells whether a process runs its turn.
func (c *Call) Status(live bool) (State, string) {
	switch result := c.Result; {
	case result == nil && !live && !c.ByUser():
		return Queued, "unfinished"
	case result == nil && slices.Contains(c.waits.Asks, c.ID):
		return Waiting, "needs approval"
	case result == nil && c.waits.WaitsFor(c.ID):
		return Waiting, "needs an answer"
	case result == nil && c.Started.IsZero():
		return Queued, "queued"
	case result == nil && c.Child != nil:
		return Running, c.Child.Doing()
	case result == nil:
		return Running, "running"
	case result.Status == events.StatusDenied:
		return Denied, "denied"
	case result.Status == events.StatusUnknown:
		return Unknown, "outcome unknown"
	case c.interrupted:
		return Interrupted, "interrupted"
	case result.ExitCode != nil && *result.ExitCode != 0:
		return Failed, fmt.Sprint("exit ", *result.ExitCode)
	case c.Failed():
		return Failed, "failed"
	case c.Steps != nil:
		return Done, Progress(c.Steps)
	}
	var facts []string
	if lines := strings.Count(strings.TrimSpace(c.Result.Output), "\n") + 1; lines > 1 && c.Result.Diff == "" && c.Child == nil {
		facts = append(facts, Count(lines, "line"))
	}
	if took := time.Duration(c.Result.DurationMS) * time.Millisecond; took >= time.Second {
		facts = append(facts, Elapsed(took))
	}
	return Done, strings.Join(facts, " · ")
}

// Cause tells the user why a call failed or was denied. It is empty where the state says all,
// since the result is then only advice to the model.
func (c *Call) Cause() string {
	switch state, _ := c.Status(true); {
	case state == Failed, state == Denied && c.Decided == nil:
		return c.Result.Output
	case state == Denied:
		return protocol.DenialCause(*c.Decided)
	}
	return ""
}

// Shown is the output for a person: what a call printed, or else why it did not run.
func (c *Call) Shown() string {
	if c.Started.IsZero() && c.Failed() {
		return c.Cause()
	}
	return c.Result.WithDiagnostics(c.Result.Output)
}

// Title is the call in one line.
func (c *Call) Title() string {
	if c.Purpose == events.ForPlanApproval { // the plan is in the reply above
		return "question Approve this plan?"
	}
	title := c.Plan.Title
	if title == "" && c.Result != nil {
		title = c.Result.Title
	}
	return text.OneLine(cmp.Or(title, c.Name+" "+text.Head(cmp.Or(c.Malformed, string(c.Input)), titleLength)), titleLength)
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
		if call := a.Entries[i].Call; call != nil && call.Result == nil && !call.ByUser() {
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

// State returns how far an agent's latest turn has come. live is as for [Call.Status].
func (a *Agent) State(live bool) State {
	switch {
	case a.Open && !live, !a.Open && a.Ended == "":
		return Queued
	case a.Open && len(a.waits.Asks)+len(a.waits.Questions) > 0:
		return Waiting
	case a.Open:
		return Running
	case a.Ended == events.ReasonDone:
		return Done
	case a.Ended == events.ReasonCancelled:
		return Interrupted
	}
	return Failed
}

// Doing says what the agent is working on, or how its last turn ended.
func (a *Agent) Doing() string {
	pending := a.Pending()
	switch {
	case !a.Open:
		return cmp.Or(string(a.Ended), "idle")
	case a.Stopping:
		return "stopping"
	case a.State(true) == Waiting:
		return "waiting for you"
	case a.WaitsUntil.After(time.Now()):
		return waitingUntil(a.WaitsUntil, time.Now())
	case len(pending) > 1:
		return "running " + Count(len(pending), "call")
	case len(pending) == 1:
		return pending[0].Title()
	case len(a.Drafts) > 0 && a.Drafts[len(a.Drafts)-1].Kind == Reply:
		return "writing"
	}
	return "thinking"
}
