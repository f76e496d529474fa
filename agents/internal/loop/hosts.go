package loop

import (
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// HostPlan is what a running command's connection is judged and shown as.
func HostPlan(request protocol.HostRequest) events.Plan {
	return events.Plan{Tool: request.Tool, Title: request.Title, Effects: events.Effects{Hosts: []string{request.Host}}}
}

// HostJudged returns the question or the decision that a verdict on a host leads to.
func HostJudged(request protocol.HostRequest, verdict protocol.Verdict) events.Payload {
	if verdict.Ruling == protocol.RulingAsk {
		return events.PermissionRequested{
			Call: events.HostCall(request.Call, request.Host), Plan: HostPlan(request),
			Reason: verdict.Reason, Scope: verdict.Scope, Confinement: verdict.Confinement,
		}
	}
	return aboutHost(request, decisionOf(verdict))
}

// HostAnswered returns the decision that ends a question about a host.
func HostAnswered(request protocol.HostRequest, resolution protocol.Resolution) events.PermissionDecided {
	if resolution.Decision == "" {
		resolution = protocol.Resolution{Decision: events.Deny, By: events.ByProfile, Text: "the command ended before anyone answered"}
	}
	return aboutHost(request, answerOf(resolution, events.Confinement{Sandbox: true}))
}

func aboutHost(request protocol.HostRequest, decided events.PermissionDecided) events.PermissionDecided {
	decided.Call, decided.Tool, decided.Effects = events.HostCall(request.Call, request.Host), request.Tool, HostPlan(request).Effects
	return decided
}

// isAboutHost reports whether an event may come at any moment of a turn, as a command's connections do.
func isAboutHost(data events.Payload) bool {
	switch data := data.(type) {
	case events.PermissionRequested:
		return events.IsHostCall(data.Call)
	case events.PermissionDecided:
		return events.IsHostCall(data.Call)
	}
	return false
}
