package display

import (
	"fmt"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// OwnTool stands for the tool in a command that the user ran.
const OwnTool = "!"

// applyUser folds in what the user does beside sending a prompt.
func (a *Agent) applyUser(event events.Event) {
	switch data := event.Data.(type) {
	case events.TurnStarted:
		a.LastTurn, a.turnSeq = data, event.Seq
		if data.Goal == events.GoalAnswer {
			a.Planning = data.PlanFirst
		}
	case events.PlanApproved:
		a.Planning = false
	case events.SteeringWithdrawn:
		for _, entry := range a.steering {
			entry.Undelivered, entry.Withdrawn = false, true
		}
		a.Withdrawn, a.steering = a.steering, nil
	case events.UserCommand:
		if a.own[data.ID] == nil { // or else this front end ran it, and shows it already
			entry := a.ownEntry(data, event.Time)
			entry.Call.endOwn(data)
			a.add(event, entry)
			a.changes = append(a.changes, Change{entry, a, Started}, Change{entry, a, Finished})
		}
	}
}

func (a *Agent) ownEntry(ran events.UserCommand, started time.Time) *Entry {
	return &Entry{Kind: ToolCall, Seq: a.Seq, Call: &Call{
		Call: events.Call{ID: ran.ID, Name: OwnTool}, Direct: true, Started: started, waits: a.waits,
		Plan: events.Plan{Tool: OwnTool, Title: OwnTool + " " + ran.Command, Effects: events.Effects{Command: ran.Command}},
	}}
}

func (a *Agent) showOwn(update client.OwnCommand) {
	if update.Ended {
		a.own[update.ID].endOwn(update.UserCommand)
		a.outputs[update.ID] = nil
		return
	}
	entry := a.ownEntry(update.UserCommand, update.Started)
	entry.Call.output = a.output(update.ID)
	a.own[update.ID], a.Entries = entry.Call, append(a.Entries, entry)
}

func (c *Call) endOwn(ran events.UserCommand) {
	c.Result = &events.ToolFinished{
		Call: ran.ID, Tool: OwnTool, Status: events.StatusOK, Output: ran.Output, Full: ran.Full, ExitCode: &ran.ExitCode,
		DurationMS: ran.DurationMS,
	}
	c.output, c.interrupted = nil, ran.Interrupted
}

// ByUser reports whether it is a command that the user ran.
func (c *Call) ByUser() bool { return c.Plan.Tool == OwnTool && c.Direct }

func approvalNote(approved events.PlanApproved) string {
	note := "the plan is approved"
	switch {
	case approved.Text == "":
		note = "planning has ended"
	case approved.Edited:
		note = "the plan is approved, as edited"
	}
	if approved.Profile != "" {
		note += "; this turn goes on in the profile " + approved.Profile
	}
	return note
}

// JobState says in a few words how a background job is doing.
func JobState(job client.Job, now time.Time) string {
	switch {
	case job.Running:
		return "running for " + Elapsed(now.Sub(job.Started))
	case job.Stopped:
		return "stopped"
	}
	return fmt.Sprint("exit ", job.ExitCode)
}

func interruptedNote(end events.TurnFinished) string {
	if end.Message == protocol.PlanDeclined {
		return end.Message
	}
	return "interrupted"
}

// CutShort reports whether the agent's last turn ended before its work was done.
func (a *Agent) CutShort() bool { return !a.Open && a.Ended != "" && a.Ended != events.ReasonDone }

// EntryOf returns the index of the entry that a search hit is in or, for a result, of the first call of its step.
func (a *Agent) EntryOf(hit client.SearchHit) (at int) {
	var seq uint64
	for i, entry := range a.Entries {
		if entry.Seq <= hit.Seq && entry.Seq > seq && entry.Kind != Thought && (entry.Call != nil) == (hit.Kind == client.ResultHit) {
			at, seq = i, entry.Seq
		}
	}
	return at
}
