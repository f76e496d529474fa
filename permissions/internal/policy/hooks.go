package policy

import (
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// confineHook decides how one of the workspace's hooks runs. The user has trusted its command, so no rule is asked about that.
// In dev the agent can edit what the command runs, and in read-only nothing may change the sources.
func (j *judge) confineHook() protocol.Verdict {
	verdict := protocol.Verdict{Action: protocol.ActionAllow, By: events.ByProfile, Rule: j.profile}
	switch {
	case j.profile != Dev && j.profile != ReadOnly:
	case j.CanSandbox():
		j.guards, j.sandboxed = j.makeGuards(), true
		verdict.Confinement = j.confinement()
		verdict.Confinement.OutputOnly = j.profile == ReadOnly
	case j.profile == Dev:
		verdict.Action, verdict.Reason = protocol.ActionDeny, "in dev a workspace's hooks need the sandbox, and this system has none"
	}
	return verdict
}

// askForHook makes a question of a call that no rule denies. No grant can answer it.
func (j *judge) askForHook() {
	if j.Hook.Asks != "" {
		j.onceOnly = true
		j.addFinding(protocol.Finding{Effect: "tool(" + j.Tool + ")", Action: protocol.ActionAsk, By: events.ByHook, Reason: j.Hook.Asks})
	}
}

// hookScripts returns the patterns of the files whose content a hook would run outside the sandbox.
func (j *judge) hookScripts() (patterns []string) {
	for _, script := range j.HookScripts {
		if !script.OfWorkspace || j.profile != Dev {
			patterns = append(patterns, pathglob.Quote(script.Path))
		}
	}
	return patterns
}
