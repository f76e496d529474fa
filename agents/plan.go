package agents

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

const planInstructions = "Plan first. Until the user approves your plan, you and your agents can only read: " +
	"edits, and commands that do more than read, are denied. Look at what you need, then answer with the whole plan and nothing else: " +
	"what you will change and where, and how you will check it. The user is then asked, so do not ask for approval yourself."

// openPlanning returns what a turn's start needs if the session plans first, or did until now. A session
// goes on planning until the user says otherwise. start.access stays as it is, so that the system prompt and
// the tools fit the work that follows the approval.
func (d *driver) openPlanning(start *turnStart) []events.Payload {
	start.turn.PlanFirst = *cmp.Or(start.PlanFirst, &d.state.Planning) && !start.Aside
	switch {
	case start.turn.PlanFirst:
		return []events.Payload{events.AgentNotified{Reason: events.PlanNotes, Text: planInstructions}}
	case d.state.Planning:
		const ended = "The user has ended the planning, so you are no longer held to reading. Do what their message says."
		return []events.Payload{events.PlanApproved{}, events.AgentNotified{Reason: events.PlanNotes, Text: ended}}
	}
	return nil
}

// askForApproval commits what a person decides together with the question's result. No approval is
// derived from a stored result, which an import could have made up.
func (d *driver) askForApproval(work context.Context, call *loop.Call) {
	request, start := d.askRequest(call.ID), call.Start
	d.spawn(func() func() {
		resolution, err := protocol.Ask.Call(work, d.Bus, request)
		return func() {
			d.fail(err)
			result, decided := d.decidePlan(context.WithoutCancel(work), start, resolution)
			result.Call, result.Tool, result.Title = start.Call, start.Tool, start.Title
			d.stage(result)
			d.stage(decided...)
		}
	})
}

func (d *driver) decidePlan(ctx context.Context, start events.ToolStarted,
	answer protocol.Resolution) (events.ToolFinished, []events.Payload) {
	switch {
	case answer.Decision == "" || answer.By != events.ByUser || d.state.Turn.Interrupted:
		return failed("No person answered."), nil
	case answer.Decision == events.Deny, slices.Contains([]string{"n", "no"}, strings.ToLower(strings.TrimSpace(answer.Text))):
		return succeeded("Not approved."), nil
	}
	question, _ := protocol.QuestionIn(start)
	edited, profile, ok := protocol.ReadPlanAnswer(question, answer.Text)
	if !ok {
		return succeeded("Sent back."), []events.Payload{d.asSteering(ctx, events.UserMessage{Text: answer.Text})}
	}
	proposed := strings.TrimSpace(d.state.Turn.Answer)
	approved := events.PlanApproved{Text: cmp.Or(edited, proposed), Profile: profile}
	notice := "The user has approved your plan, so you are no longer held to reading. Carry it out."
	approved.Edited = approved.Text != proposed
	if approved.Edited {
		notice = "The user has edited your plan and approved it, so you are no longer held to reading. " +
			"Carry out this text in place of yours:\n<plan>\n" + edited + "\n</plan>"
	}
	if profile != "" {
		access := d.access()
		access.ReadOnly, access.Rights.Profile = d.state.Turn.ReadOnly, profile
		approved.Permissions = "Profile: " + profile + "."
		if rights, err := d.describeRights(ctx, access); err == nil { // the approval must hold even with no worker to ask
			approved.Permissions = rights.String()
		}
		notice += "\n" + approved.Permissions
	}
	return succeeded("Approved."), []events.Payload{approved, events.AgentNotified{Reason: events.PlanNotes, Text: notice}}
}
