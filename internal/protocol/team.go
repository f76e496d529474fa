package protocol

import "github.com/kamaji/kamaji/events"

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

// ManagerAction is what [ToolManager] does.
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

// Settles reports whether an action is about work that did not merge.
func (a ManagerAction) Settles() bool {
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

// AcceptReview is the answer that takes up a suggestion.
const AcceptReview = "Yes, review it"

// Question words the suggestion for the user.
func (in SuggestInput) Question() QuestionInput {
	return QuestionInput{Question: "Shall Moe review this? " + in.Review, Options: []string{AcceptReview, "No"}}
}

// PlanInput is the input of [ToolPlan].
type PlanInput struct {
	Steps []events.PlanStep `json:"steps"`
}
