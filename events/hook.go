package events

func init() {
	register[HooksSet]()
	register[HookStarted]()
	register[HookFinished]()
}

// HookEvent is the moment at which a hook runs. The names are Claude Code's.
type HookEvent string

const (
	PreToolUse         HookEvent = "PreToolUse"
	PostToolUse        HookEvent = "PostToolUse"
	PostToolUseFailure HookEvent = "PostToolUseFailure"
	UserPromptSubmit   HookEvent = "UserPromptSubmit"
	AgentStop          HookEvent = "Stop"
	SubagentStop       HookEvent = "SubagentStop"
	SessionStart       HookEvent = "SessionStart"
	SessionEnd         HookEvent = "SessionEnd"
	PreCompact         HookEvent = "PreCompact"
	Notification       HookEvent = "Notification"
)

// ByHook is the decider of a call that a PreToolUse hook allowed or blocked.
const ByHook Decider = "hook"

// HookNotes is the reason of an [AgentNotified] that passes on what hooks said.
const HookNotes = "hook"

// Hook says when a user's command runs. A worker finds the command by ID among those that it trusts, so no ledger can supply one.
type Hook struct {
	ID      string    `json:"id"`
	Event   HookEvent `json:"event"`
	Matcher string    `json:"matcher,omitempty"`
	If      string    `json:"if,omitempty"` // a permission rule in Claude Code's syntax
	Name    string    `json:"name"`         // the start of its command
}

// HookTarget is a call as hooks see it. A call that changes several files has one for each.
type HookTarget struct {
	Names []string `json:"names"` // of the tool: Claude Code's, then Kamaji's
	Path  string   `json:"path,omitempty"`
	// Removed is set if the call leaves no file at Path.
	Removed bool `json:"removed,omitempty"`
}

// HooksSet gives the hooks for the rest of the turn. A turn without it has none.
type HooksSet struct {
	Hooks []Hook `json:"hooks"`
	// Source is startup, resume or fork if a process takes the session up with this turn.
	Source string `json:"source,omitempty"`
}

// HookStarted is on disk before the hook runs.
type HookStarted struct {
	Run   string    `json:"run"`
	Hook  string    `json:"hook"` // its ID
	Event HookEvent `json:"event"`
	Name  string    `json:"name"`
	// Matched is the tool's name, or what else the event's matchers are compared with.
	Matched string `json:"matched,omitempty"`
	Call    string `json:"call,omitempty"`
	Target  int    `json:"target,omitempty"` // an index into the call's [Plan.HookTargets]
	Prompt  uint64 `json:"prompt,omitempty"` // the sequence number of the [UserMessage]
}

// HookDecision is what a hook asks for.
type HookDecision string

const (
	HookAllows HookDecision = "allow"
	HookAsks   HookDecision = "ask"
	HookBlocks HookDecision = "block"
)

// HookFinished is the result of a run. Every run of a turn gets exactly one.
type HookFinished struct {
	Run      string    `json:"run"`
	Event    HookEvent `json:"event"`
	Name     string    `json:"name"`
	Call     string    `json:"call,omitempty"`
	ExitCode *int      `json:"exit_code,omitempty"`
	// Problem says why the hook gave no answer: it could not start, hung or was cut off.
	Problem  string       `json:"problem,omitempty"`
	Decision HookDecision `json:"decision,omitempty"`
	Reason   string       `json:"reason,omitempty"`
	// EndsTurn is set by "continue": false. Message then has the reason.
	EndsTurn bool   `json:"ends_turn,omitempty"`
	Context  string `json:"context,omitempty"` // for the model
	Message  string `json:"message,omitempty"` // for the user
	Output   string `json:"output,omitempty"`  // whatever else it printed
	// NewCall replaces the call's tool and arguments, and NewOutput what the model is given of its result.
	NewCall    *Call   `json:"new_call,omitempty"`
	NewOutput  *string `json:"new_output,omitempty"`
	Sandboxed  bool    `json:"sandboxed,omitempty"`
	DurationMS int64   `json:"duration_ms,omitempty"`
	FileHistory
}

// Finish completes a run's result.
func (h HookStarted) Finish(result HookFinished) HookFinished {
	result.Run, result.Event, result.Name, result.Call = h.Run, h.Event, h.Name, h.Call
	return result
}

func (HooksSet) EventType() Type     { return "hooks.set" }
func (HookStarted) EventType() Type  { return "hook.started" }
func (HookFinished) EventType() Type { return "hook.finished" }

// FinishedID returns the id of the call or the hook's run that an event is the result of, or "".
func FinishedID(data Payload) string {
	switch data := data.(type) {
	case ToolFinished:
		return data.Call
	case HookFinished:
		return data.Run
	}
	return ""
}
