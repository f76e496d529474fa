package protocol

import (
	"encoding/json"

	"github.com/kamaji/kamaji/events"
)

// ToolCheck runs the project's check.
const ToolCheck = "run_check"

// CheckInput is the input of [ToolCheck] when Kamaji calls it to judge a turn.
type CheckInput struct {
	Unsandboxed bool   `json:"unsandboxed,omitempty"`
	Command     string `json:"command,omitempty"` // empty for the project's own
	// Original runs the check as [Job.Check] defines it, on a copy of the workspace.
	Original bool `json:"original,omitempty"`
}

// CheckCall returns a call of [ToolCheck].
func CheckCall(input CheckInput) events.Call {
	encoded, _ := json.Marshal(input) // a string and flags always encode
	return events.Call{Name: ToolCheck, Input: encoded}
}

// CheckChange is the part of a check's metadata that tells how the check differs
// from its definition.
type CheckChange struct {
	Changed []string `json:"changed,omitempty"` // paths, or "its command"
	Diff    string   `json:"diff,omitempty"`
}

// CheckResult is the verdict of a turn's check.
type CheckResult struct {
	Command  string   `json:"command"`
	Passed   bool     `json:"passed"`
	ExitCode *int     `json:"exit_code"` // null if it was not run on the last answer
	Changed  []string `json:"changed,omitempty"`
}
