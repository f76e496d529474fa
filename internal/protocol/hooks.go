package protocol

import (
	"github.com/kamaji/kamaji/events"
)

// HookCutOff is the problem of a run that a crash cut off.
const HookCutOff = "was cut off when Kamaji stopped, and was not run again"

// HookRun is what a hook is told. It travels in a [RunRequest] whose call has the run's id, so that a cluster routes and
// claims it as it does a call. The reply's metadata is the [events.HookFinished], without its file history.
type HookRun struct {
	events.HookStarted
	Agent string `json:"agent"`
	Model string `json:"model,omitempty"`
	// About is the call of a tool event. After the call, Plan and Result are set too.
	About  events.Call         `json:"about,omitzero"`
	Plan   events.Plan         `json:"plan,omitzero"`
	Result events.ToolFinished `json:"result,omitzero"`
	// Text is the prompt, the notification or the agent's answer.
	Text string `json:"text,omitempty"`
	// Continued is set once a Stop hook has sent the agent back in this turn.
	Continued  bool          `json:"continued,omitempty"`
	Transcript []HookMessage `json:"transcript,omitempty"`
}

// HookMessage is something that the user or the agent said.
type HookMessage struct {
	FromUser bool   `json:"from_user,omitempty"`
	Text     string `json:"text"`
}

// HookOpinion is what the PreToolUse hooks want for a call that none of them blocked.
type HookOpinion struct {
	// Allows names the hook that answers in a person's place.
	Allows string `json:"allows,omitempty"`
	// Asks is why a person must decide, whatever the profile and the allow rules say.
	Asks string `json:"asks,omitempty"`
}
