package loop

import (
	"cmp"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// Planned returns the event that refuses or defers a planned call or starts a hook on it, or nil if the call is to be judged now.
func (s *State) Planned(call *Call, planned protocol.Planned) events.Payload {
	switch {
	case planned.Invalid != "":
		return refuse(call, cmp.Or(planned.Tool, call.Name), planned.Invalid)
	case s.mustWait(call, planned.Effects):
		return events.ToolDeferred{Call: call.ID, Effects: planned.Effects}
	}
	return s.firstDue(s.Turn.hooks.onCall(events.PreToolUse, call.ID, planned.Plan))
}

// Judged returns the events that follow from the policy's verdict on a call.
func Judged(call *Call, planned protocol.Planned, verdict protocol.Verdict) []events.Payload {
	switch verdict.Action {
	case protocol.ActionFail:
		result := refuse(call, planned.Tool, planned.Problem)
		result.Title = planned.Title
		return []events.Payload{result}
	case protocol.ActionAsk:
		return []events.Payload{events.PermissionRequested{
			Call: call.ID, Plan: planned.Plan, Diff: planned.Diff,
			Reason: verdict.Reason, Scope: verdict.Scope, Confinement: verdict.Confinement,
		}}
	}
	return applyDecision(call, events.ToolStarted{Plan: planned.Plan, Hosted: planned.Hosted}, decisionOf(verdict))
}

func decisionOf(verdict protocol.Verdict) events.PermissionDecided {
	if verdict.Action == protocol.ActionAllow {
		return events.PermissionDecided{Decision: events.Allow, By: verdict.By, Rule: verdict.Rule, Confinement: verdict.Confinement}
	}
	return events.PermissionDecided{Decision: events.Deny, By: verdict.By, Rule: verdict.Rule, Reason: verdict.Reason}
}

// Answered returns the events that follow from an answer. There are none if the question is no longer open.
func (s *State) Answered(id string, resolution protocol.Resolution) []events.Payload {
	call := s.Call(id)
	if call.Phase != Asked || s.Turn.Interrupted || resolution.Decision == "" {
		return nil
	}
	return applyDecision(call, events.ToolStarted{Plan: call.Question.Plan}, answerOf(resolution, call.Question.Confinement))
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
		decided.Reason = protocol.RefusalPrefix + resolution.Text
	}
	return decided
}

const deniedPrefix = "Denied: "

func applyDecision(call *Call, start events.ToolStarted, decided events.PermissionDecided) []events.Payload {
	start.Call = call.ID
	decided.Call, decided.Digest = call.ID, call.Digest()
	decided.Tool, decided.Effects = start.Tool, start.Effects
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

// HostPlan describes a running command's connection, for the policy and for display.
func HostPlan(request protocol.HostRequest) events.Plan {
	return events.Plan{Tool: request.Tool, Title: request.Title, Effects: events.Effects{Hosts: []string{request.Host}}}
}

// HostJudged returns the question or the decision that a verdict on a host leads to.
func HostJudged(request protocol.HostRequest, verdict protocol.Verdict) events.Payload {
	if verdict.Action == protocol.ActionAsk {
		return events.PermissionRequested{
			Call: events.HostCall(request.Call, request.Host), Plan: HostPlan(request),
			Reason: verdict.Reason, Scope: verdict.Scope, Confinement: verdict.Confinement,
		}
	}
	return aboutHost(request, decisionOf(verdict))
}

func HostAnswered(request protocol.HostRequest, resolution protocol.Resolution) events.PermissionDecided {
	if resolution.Decision == "" {
		resolution = protocol.Resolution{Decision: events.Deny, By: events.ByProfile, Text: "the command ended before anyone answered"}
	}
	return aboutHost(request, answerOf(resolution, events.Confinement{Sandbox: true}))
}

func aboutHost(request protocol.HostRequest, decided events.PermissionDecided) events.PermissionDecided {
	decided.Call = events.HostCall(request.Call, request.Host)
	decided.Tool, decided.Effects = request.Tool, HostPlan(request).Effects
	return decided
}

// isAboutHost reports whether an event is about a command's connection. Those can come at any point in a turn.
func isAboutHost(data events.Payload) bool {
	switch data := data.(type) {
	case events.PermissionRequested:
		return events.IsHostCall(data.Call)
	case events.PermissionDecided:
		return events.IsHostCall(data.Call)
	}
	return false
}
