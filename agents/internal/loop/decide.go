package loop

import (
	"cmp"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// Planned returns the event that a plan settles a call with, or nil if the call
// is now to be judged.
func (s *State) Planned(call *Call, planned protocol.Planned) events.Payload {
	switch {
	case planned.Invalid != "":
		return refuse(call, cmp.Or(planned.Tool, call.Name), planned.Invalid)
	case s.mustWait(call, planned.Effects):
		return events.ToolDeferred{Call: call.ID, Effects: planned.Effects}
	}
	return nil
}

// Judged returns the events that follow from the policy's verdict on a call.
func Judged(call *Call, planned protocol.Planned, verdict protocol.Verdict) []events.Payload {
	switch verdict.Ruling {
	case protocol.RulingMoot:
		result := refuse(call, planned.Tool, planned.Problem)
		result.Title = planned.Title
		return []events.Payload{result}
	case protocol.RulingAsk:
		return []events.Payload{events.PermissionRequested{
			Call: call.ID, Plan: planned.Plan, Diff: planned.Diff,
			Reason: verdict.Reason, Scope: verdict.Scope, Confinement: verdict.Confinement,
		}}
	}
	return carryOut(call, events.ToolStarted{Plan: planned.Plan, Hosted: planned.Hosted}, decisionOf(verdict))
}

func decisionOf(verdict protocol.Verdict) events.PermissionDecided {
	if verdict.Ruling == protocol.RulingAllow {
		return events.PermissionDecided{Decision: events.Allow, By: verdict.By, Rule: verdict.Rule, Confinement: verdict.Confinement}
	}
	return events.PermissionDecided{Decision: events.Deny, By: verdict.By, Rule: verdict.Rule, Reason: verdict.Reason}
}

// Answered returns the events that follow from the answer to a call's question.
// There are none if the question is no longer open.
func (s *State) Answered(id string, resolution protocol.Resolution) []events.Payload {
	call := s.Call(id)
	if call.Phase != Asked || s.Turn.Interrupted || resolution.Decision == "" {
		return nil
	}
	return carryOut(call, events.ToolStarted{Plan: call.Question.Plan}, answerOf(resolution, call.Question.Confinement))
}

func answerOf(resolution protocol.Resolution, confinement events.Confinement) events.PermissionDecided {
	decided := events.PermissionDecided{Decision: resolution.Decision, By: resolution.By, User: resolution.User, Rule: resolution.Rule}
	switch {
	case resolution.Decision != events.Deny:
		decided.Grants, decided.Confinement = resolution.Grants, confinement
	case resolution.By != events.ByUser:
		decided.Reason = resolution.Text
	case resolution.Text == "":
		decided.Reason = "the user refused this call. Do not try it another way; ask what they want instead."
	default:
		decided.Reason = "the user refused this call, and said: " + resolution.Text
	}
	return decided
}

const deniedPrefix = "Denied: "

func carryOut(call *Call, start events.ToolStarted, decided events.PermissionDecided) []events.Payload {
	start.Call = call.ID
	decided.Call, decided.Digest, decided.Tool, decided.Effects = call.ID, call.Digest(), start.Tool, start.Effects
	if decided.Decision != events.Deny {
		return []events.Payload{decided, start}
	}
	return []events.Payload{decided, events.ToolFinished{
		Call: call.ID, Tool: start.Tool, Status: events.StatusDenied, Title: start.Title, Output: deniedPrefix + decided.Reason,
	}}
}

func refuse(call *Call, tool, why string) events.ToolFinished {
	return events.ToolFinished{Call: call.ID, Tool: tool, Status: events.StatusError, Output: why}
}
