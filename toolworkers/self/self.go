// Package self declares the tools that touch only Kamaji itself.
package self

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const family = "kamaji"

// Tools returns the family's tools.
func Tools() []*tool.Tool {
	return []*tool.Tool{task(), manager(), suggest(), plan(), question(), search(), call(), output()}
}

func task() *tool.Tool {
	return tool.Define(tool.Definition[protocol.TaskInput]{
		Name: protocol.ToolTask, Family: family, Kind: tool.Self,
		Description: "Give a task to another agent and get its report. Tasks in one reply run at once.",
		Synonyms: map[string]string{
			"task": "prompt", "instructions": "prompt", "message": "prompt", "persona": "agent", "agent_name": "agent",
			"subagent_type": "agent_type", "agentType": "agent_type", "run_in_background": "background", "model": "",
		},
		Adapt:   chooseAgent,
		Subject: func(in protocol.TaskInput) string { return in.Agent + ": " + in.Prompt },
		Effects: func(*tool.Call, protocol.TaskInput) (events.Effects, error) {
			return events.Effects{Delegates: true}, nil
		},
	})
}

// chooseAgent maps the built-in subagent types of other coding agents to the nearest
// persona. Any other type is used as a persona's name.
func chooseAgent(arguments tool.Arguments) error {
	if arguments.Has("agent") {
		delete(arguments, "agent_type")
		return nil
	}
	agent := arguments.Text("agent_type")
	switch tool.Fold(agent) {
	case "", "general", "generalpurpose", "default", "worker":
		agent = "kamaji"
	case "explore", "explorer":
		agent = "chihiro"
	case "plan":
		agent = "timbl"
	}
	delete(arguments, "agent_type")
	arguments.Set("agent", agent)
	return nil
}

func manager() *tool.Tool {
	return tool.Define(tool.Definition[protocol.ManagerInput]{
		Name: protocol.ToolManager, Family: family, Kind: tool.Self,
		Description: "List your child agents, or message, wait for or stop one that works in the background. " +
			"After a conflict: resolve (send it back), merge (take the files that merge) or drop its work.",
		Refine:   refine.Enum("action", "list", "message", "wait", "stop", "resolve", "merge", "drop"),
		Synonyms: map[string]string{"id": "name", "agent": "name", "text": "message"},
		Subject:  func(in protocol.ManagerInput) string { return string(in.Action) + " " + in.Name },
		Effects: func(_ *tool.Call, in protocol.ManagerInput) (events.Effects, error) {
			if in.Action == protocol.ManagerMessage && strings.TrimSpace(in.Message) == "" {
				return events.Effects{}, errors.New("give the message to send")
			}
			return events.Effects{Delegates: in.Action.Collects() || in.Action.ResolvesConflict()}, nil
		},
	})
}

func suggest() *tool.Tool {
	return tool.Define(tool.Definition[protocol.SuggestInput]{
		Name: protocol.ToolSuggest, Family: family, Kind: tool.Self,
		Description: "Offer the user a code review by Moe, after a change that deserves one.",
		FromText:    func(text string) (protocol.SuggestInput, error) { return protocol.SuggestInput{Review: text}, nil },
		Subject:     func(in protocol.SuggestInput) string { return in.Review },
	})
}

func plan() *tool.Tool {
	const maxSteps, maxLength = 30, 300
	return tool.Define(tool.Definition[protocol.PlanInput]{
		Name: protocol.ToolPlan, Family: family, Kind: tool.Self,
		Description: "Set or update your whole plan, for work of several steps. The user sees it.",
		Refine: func(schema *jsonschema.Schema) {
			schema.Properties["steps"].Items.Properties["state"].Enum = []any{"todo", "doing", "done"}
		},
		Synonyms: map[string]string{
			"todos": "steps", "plan": "steps", "items": "steps", "tasks": "steps",
			"step": "text", "content": "text", "title": "text", "task": "text", "status": "state",
			"id": "", "priority": "", "activeForm": "",
		},
		Values: map[string]string{
			"pending": "todo", "not_started": "todo", "blocked": "todo",
			"in_progress": "doing", "active": "doing", "completed": "done", "complete": "done",
		},
		Adapt: adaptSteps,
		Effects: func(_ *tool.Call, in protocol.PlanInput) (events.Effects, error) {
			if len(in.Steps) > maxSteps ||
				slices.ContainsFunc(in.Steps, func(step events.PlanStep) bool { return len(step.Text) > maxLength }) {
				return events.Effects{}, fmt.Errorf("keep the plan to %d steps of %d bytes each", maxSteps, maxLength)
			}
			return events.Effects{}, nil
		},
	})
}

// adaptSteps drops cancelled steps, for which a plan has no state, and uses a
// step's description as its text if it has no other.
func adaptSteps(arguments tool.Arguments) error {
	var steps []tool.Arguments
	if json.Unmarshal(arguments["steps"], &steps) == nil {
		for _, step := range steps {
			if !slices.ContainsFunc([]string{"text", "step", "content", "title", "task"}, step.Has) {
				step.Rename("description", "text")
			}
		}
		arguments.Set("steps", slices.DeleteFunc(steps, func(step tool.Arguments) bool {
			return strings.HasPrefix(step.Text("status"), "cancel")
		}))
	}
	return nil
}

// adaptQuestions converts the form in which other agents ask several questions, with a
// label for each option.
func adaptQuestions(arguments tool.Arguments) error {
	if !arguments.Has("questions") {
		return nil
	}
	var questions []struct {
		Question string
		Options  []struct{ Label string }
	}
	if json.Unmarshal(arguments["questions"], &questions) != nil || len(questions) != 1 {
		return errors.New("ask one question in each call")
	}
	labels := []string{}
	for _, option := range questions[0].Options {
		labels = append(labels, option.Label)
	}
	delete(arguments, "questions")
	arguments.Set("question", questions[0].Question)
	arguments.Set("options", labels)
	return nil
}

func question() *tool.Tool {
	return tool.Define(tool.Definition[protocol.QuestionInput]{
		Name: protocol.ToolQuestion, Family: family, Kind: tool.Self,
		Description: "Ask the user one question that only they can answer, and wait for the answer.",
		Synonyms:    map[string]string{"choices": "options", "header": ""},
		Adapt:       adaptQuestions,
		FromText:    func(text string) (protocol.QuestionInput, error) { return protocol.QuestionInput{Question: text}, nil },
		Subject:     func(in protocol.QuestionInput) string { return in.Question },
	})
}
