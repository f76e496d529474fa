package textcall

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/models"
)

// A small model follows examples, not rules, and copies any tag that it is shown.
// Its protocol is one bare JSON object for a call, and a plain line above a result.
// The JSON has no spaces: a model that was imported with the wrong pre-tokenizer, as
// Ollama does to some, then still reads quotes as it was trained to.
const (
	smallInstructions = `

To call a tool, reply with one JSON object: {"name":TOOL,"arguments":{...}}. When the task is done, reply in plain words.

Tools:`
	smallResult = "Result of "
)

// TeachSmall is [Teach] for a small model. It lists only the arguments that a tool needs.
func TeachSmall(system string, tools []events.ToolSchema) string {
	var prompt strings.Builder
	prompt.WriteString(system + smallInstructions)
	for _, tool := range tools {
		var schema struct{ Required []string }
		_ = json.Unmarshal(tool.Schema, &schema) // what it cannot read needs nothing
		purpose, _, _ := strings.Cut(tool.Description, ". ")
		fmt.Fprintf(&prompt, "\n- %s(%s): %s.", tool.Name, strings.Join(schema.Required, ", "), strings.TrimSuffix(purpose, "."))
	}
	return prompt.String()
}

// RewriteSmall is [Rewrite] for a small model.
func RewriteSmall(message models.Message) models.Message {
	if message.Role == models.Tool {
		return models.Message{Role: models.User, Images: message.Images, Text: smallResult + message.Answers.Name + ":\n" + message.Text}
	}
	for _, call := range message.Calls {
		message.Text = strings.TrimLeft(fmt.Sprintf("%s\n{\"name\":%q,\"arguments\":%s}", message.Text, call.Name, []byte(call.Input)), "\n")
	}
	message.Calls = nil
	return message
}

type example struct {
	task   string
	steps  []exampleStep
	answer string
}

type exampleStep struct{ tool, input, result string }

var examples = []example{{
	task:   "Delete junk.log.",
	steps:  []exampleStep{{"shell_execute", `{"command":"rm junk.log"}`, "[no output]"}},
	answer: "I deleted junk.log.",
}, {
	task:   "Who wrote the book in book.txt?",
	steps:  []exampleStep{{"file_read", `{"path":"book.txt"}`, "title: Emma\nauthor: Austen"}},
	answer: "Austen wrote it.",
}, {
	task: "isEmpty in list.js is wrong. Fix it.",
	steps: []exampleStep{
		{"file_read", `{"path":"list.js"}`, "function isEmpty(list) {\n  return list.length > 0;\n}"},
		{"replace_in_file", `{"path":"list.js","old_string":"return list.length > 0;","new_string":"return list.length === 0;"}`, "Replaced 1 match in list.js"},
	},
	answer: "isEmpty now compares the length with 0.",
}, {
	task:   "Which file sets the theme?",
	steps:  []exampleStep{{"grep", `{"pattern":"theme"}`, "site.yml:3: theme: dark"}},
	answer: "site.yml sets it.",
}}

// Examples returns finished tasks for a small model to imitate, as text. They are the
// same for every task, and use no tool that is not listed.
func Examples(tools []events.ToolSchema) (messages []models.Message) {
	unlisted := func(step exampleStep) bool {
		return !slices.ContainsFunc(tools, func(tool events.ToolSchema) bool { return tool.Name == step.tool })
	}
	for _, e := range examples {
		if slices.ContainsFunc(e.steps, unlisted) {
			continue
		}
		messages = append(messages, models.Message{Role: models.User, Text: e.task})
		for _, step := range e.steps {
			call := models.NewCall("", step.tool, step.input)
			messages = append(messages,
				RewriteSmall(models.Message{Role: models.Assistant, Calls: []events.Call{call}}),
				RewriteSmall(models.Message{Role: models.Tool, Answers: call, Text: step.result}))
		}
		messages = append(messages, models.Message{Role: models.Assistant, Text: e.answer})
	}
	return messages
}
