package protocol

import (
	"encoding/json"

	"github.com/kamaji/kamaji/events"
)

// The tools that an agent runs itself.
const (
	ToolTask     = "task"
	ToolQuestion = "question"
	ToolManager  = "agent_manager"
	ToolSuggest  = "suggest"
	ToolPlan     = "plan"
)

// TaskInput is the input of [ToolTask].
type TaskInput struct {
	Agent      string `json:"agent"`
	Prompt     string `json:"prompt" jsonschema:"the whole task: the agent sees nothing else"`
	Background bool   `json:"background,omitempty" jsonschema:"return at once; see agent_manager"`
}

// QuestionInput is the input of [ToolQuestion].
type QuestionInput struct {
	Question string   `json:"question"`
	Options  []string `json:"options,omitempty" jsonschema:"answers to offer; the user may give another"`
}

type ManagerAction string

// The actions. Waiting and stopping both return the child's report.
const (
	ManagerList    ManagerAction = "list"
	ManagerMessage ManagerAction = "message"
	ManagerWait    ManagerAction = "wait"
	ManagerStop    ManagerAction = "stop"
	// These are for a child whose work did not merge.
	ManagerResolve ManagerAction = "resolve" // sends it back, and waits for its next report
	ManagerMerge   ManagerAction = "merge"   // takes the files that merge, and drops the rest
	ManagerDrop    ManagerAction = "drop"
)

// ResolvesConflict reports whether an action is about work that did not merge.
func (a ManagerAction) ResolvesConflict() bool {
	return a == ManagerResolve || a == ManagerMerge || a == ManagerDrop
}

// Collects reports whether an action ends with the child's work merged and reported.
func (a ManagerAction) Collects() bool { return a == ManagerWait || a == ManagerStop }

// ManagerInput is the input of [ToolManager].
type ManagerInput struct {
	Action  ManagerAction `json:"action"`
	Name    string        `json:"name,omitempty" jsonschema:"the child, such as kamaji-1"`
	Message string        `json:"message,omitempty"`
}

// SuggestInput is the input of [ToolSuggest].
type SuggestInput struct {
	Review string `json:"review" jsonschema:"what Moe should review, and what to look for"`
}

// AcceptReview is the answer by which a person accepts a suggestion.
const AcceptReview = "Yes, review it"

// Question formats the suggestion for the user.
func (in SuggestInput) Question() QuestionInput {
	return QuestionInput{Question: "Shall Moe review this? " + in.Review, Options: []string{AcceptReview, "No"}}
}

// PlanInput is the input of [ToolPlan].
type PlanInput struct {
	Steps []events.PlanStep `json:"steps"`
}

// ToolCheck runs the project's check.
const ToolCheck = "run_check"

// CheckInput is the input of [ToolCheck] when Kamaji calls it to judge a turn.
type CheckInput struct {
	Unsandboxed bool   `json:"unsandboxed,omitempty"`
	Command     string `json:"command,omitempty"` // empty for the project's own
	// Original runs the check as [Job.Check] defines it, on a copy of the workspace.
	Original bool `json:"original,omitempty"`
}

func CheckCall(input CheckInput) events.Call {
	encoded, _ := json.Marshal(input) // a string and flags always encode
	return events.Call{Name: ToolCheck, Input: encoded}
}

// CheckChange is the part of a check's metadata that says how the check differs from its definition.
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
