package events

import (
	"encoding/json"
	"strings"
)

func init() {
	register[ToolRequested]()
	register[ToolDeferred]()
	register[ToolStarted]()
	register[ToolFinished]()
}

// Effects are all that a call may touch. Paths have their links resolved, and
// are relative to the workspace if they are inside it. A folder stands for all
// that is under it.
type Effects struct {
	Reads   []string `json:"reads,omitempty"`
	Writes  []string `json:"writes,omitempty"`
	Command string   `json:"command,omitempty"` // in shell syntax, run from the workspace
	Hosts   []string `json:"hosts,omitempty"`
	// Unsandboxed is set when the command has to run outside any sandbox.
	Unsandboxed bool `json:"unsandboxed,omitempty"`
	// Delegates is set when another agent acts, whose calls are judged one by one.
	Delegates bool `json:"delegates,omitempty"`
	// External is set when another program acts, which may touch anything.
	External bool `json:"external,omitempty"`
}

// Edit is a planned change to one file, by content hash. An empty hash means
// that there is no such file.
type Edit struct {
	Path   string `json:"path"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Plan is what a call would do.
type Plan struct {
	Tool    string  `json:"tool"`  // the tool's own name, whichever one the call used
	Title   string  `json:"title"` // the call in one line
	Effects Effects `json:"effects,omitzero"`
	Edits   []Edit  `json:"edits,omitempty"`
	// HookTargets are set only in a turn that has hooks.
	HookTargets []HookTarget `json:"hook_targets,omitempty"`
}

// Purpose tells why Kamaji made calls of its own.
type Purpose string

const (
	ForCheck    Purpose = "check"    // see [TurnStarted]
	ForChildren Purpose = "children" // collects background children before a turn ends
	ForStep     Purpose = "step"     // of a workflow
	ForJobs     Purpose = "jobs"     // waits for commands that outlasted their calls, or stops them

	ForPrompt        Purpose = "prompt"         // reads the files that the prompt names, as if the model had
	ForOriginalCheck Purpose = "original_check" // runs a changed check as it was defined before
	ForAttachments   Purpose = "attachments"    // reads what a message attaches
	ForCommand       Purpose = "command"        // runs the shell commands in a slash command
	ForPlanApproval  Purpose = "plan_approval"  // asks a person to approve the plan
	ForAcceptance    Purpose = "acceptance"     // asks a person to accept a changed check
)

// ToolRequested holds calls that no model made.
type ToolRequested struct {
	Calls   []Call  `json:"calls"`
	Purpose Purpose `json:"purpose,omitempty"` // empty if a person made them
	Step    string  `json:"step,omitempty"`
}

// ToolDeferred records that a call waits for an earlier one that could touch
// the same thing. It is planned again when its turn comes.
type ToolDeferred struct {
	Call    string  `json:"call"`
	Effects Effects `json:"effects,omitzero"`
}

// ToolStarted is on disk before the tool runs, in one commit with its approval.
type ToolStarted struct {
	Call string `json:"call"`
	Plan
	// Hosted is the validated input of a tool that the agent runs itself, such
	// as task. It is empty for a tool that a worker runs.
	Hosted json.RawMessage `json:"hosted,omitempty"`
}

// Status tells how a call ended.
type Status string

const (
	StatusOK      Status = "ok"
	StatusError   Status = "error"
	StatusDenied  Status = "denied"
	StatusUnknown Status = "unknown" // cut off by a crash; it may have taken effect
)

// PipeFailure is a command that failed in a pipeline, before the last one.
type PipeFailure struct {
	Command  string `json:"command"`
	ExitCode int    `json:"exit_code"`
}

// JobStatus is the state of a command that kept running after its call.
type JobStatus struct {
	ID      string `json:"id"`
	Running bool   `json:"running,omitempty"`
	// MustFinish is set if it became a job only by taking long. The turn does not
	// end while such a job is running.
	MustFinish bool `json:"must_finish,omitempty"`
}

// ToolFinished is the result of a call. Every call gets exactly one.
type ToolFinished struct {
	Call     string          `json:"call"`
	Tool     string          `json:"tool"`
	Status   Status          `json:"status"`
	Title    string          `json:"title,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Output   string          `json:"output"`         // what the model is given
	Full     Blob            `json:"full,omitzero"`  // all of the output, if Output is clipped
	Diff     string          `json:"diff,omitempty"` // of an edit, in unified form
	ExitCode *int            `json:"exit_code,omitempty"`
	Images   []Image         `json:"images,omitempty"`
	// PipeFailures are the failures that ExitCode does not show.
	PipeFailures []PipeFailure `json:"pipe_failures,omitempty"`
	// Job is set by a call that started, read or stopped a job.
	Job JobStatus `json:"job,omitzero"`
	// Diagnostics is what language servers said of this edit, or of an earlier one. The model is given it after Output.
	// It depends on timing, so results are compared without it.
	Diagnostics string `json:"diagnostics,omitempty"`
	// Seen maps each file that the agent now knows to its content hash.
	Seen       map[string]string `json:"seen,omitempty"`
	DurationMS int64             `json:"duration_ms,omitempty"`
	FileHistory
}

// WithDiagnostics returns a call's output followed by its diagnostics, if it has any.
func (f ToolFinished) WithDiagnostics(output string) string {
	if f.Diagnostics == "" {
		return output
	}
	return strings.TrimRight(output, "\n") + "\n\n" + f.Diagnostics
}

func (ToolRequested) EventType() Type { return "tool.requested" }
func (ToolDeferred) EventType() Type  { return "tool.deferred" }
func (ToolStarted) EventType() Type   { return "tool.started" }
func (ToolFinished) EventType() Type  { return "tool.finished" }
