package events

import (
	"encoding/json"
	"fmt"
	"strings"
)

func init() {
	register[PlanSet]()
	register[WorkflowStarted]()
}

// StepState says how far a step of a plan has come.
type StepState string

const (
	StepTodo  StepState = "todo"
	StepDoing StepState = "doing"
	StepDone  StepState = "done"
)

// PlanStep is one line of an agent's plan.
type PlanStep struct {
	Text  string    `json:"text"`
	State StepState `json:"state,omitempty"`
}

// PlanSet replaces the agent's plan, which outlasts compaction.
type PlanSet struct {
	Call  string     `json:"call"`
	Steps []PlanStep `json:"steps"`
}

// WorkflowStarted holds a whole workflow, so that a resume does not need its file.
type WorkflowStarted struct {
	Name   string            `json:"name"`
	Inputs map[string]string `json:"inputs,omitempty"`
	Steps  []WorkflowStep    `json:"steps"`
}

// WorkflowStep calls a tool or gives an agent a task. Its input and prompt are templates.
type WorkflowStep struct {
	ID      string          `json:"id"`
	Line    int             `json:"line,omitempty"` // in the workflow's file
	Needs   []string        `json:"needs,omitempty"`
	Tool    string          `json:"tool,omitempty"`
	Input   json.RawMessage `json:"input,omitempty"`
	Agent   string          `json:"agent,omitempty"`
	Prompt  string          `json:"prompt,omitempty"`
	MayFail bool            `json:"may_fail,omitempty"` // the workflow goes on if it does
}

func (PlanSet) EventType() Type         { return "plan.set" }
func (WorkflowStarted) EventType() Type { return "workflow.started" }

// WordPlan formats a plan, one step a line.
func WordPlan(steps []PlanStep) string {
	var out strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&out, "- [%s] %s\n", step.State, step.Text)
	}
	return out.String()
}
