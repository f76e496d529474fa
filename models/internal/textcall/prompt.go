package textcall

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models"
)

const instructions = `

# Calling tools
To call a tool, end your reply with a block like this, on lines of its own:
<tool_call>
{"name": "TOOL", "arguments": {"ARGUMENT": "VALUE"}}
</tool_call>
Write one block for each call, then stop. The results come in the next message, in <tool_result> blocks; ` +
	`never write one yourself. A reply with no block is your final answer.

The tools, each with the JSON Schema of its arguments:
`

// Prompt returns a system prompt that also explains the protocol and lists the tools.
func Prompt(system string, tools []events.ToolSchema) string {
	var prompt strings.Builder
	prompt.WriteString(system + instructions)
	for _, tool := range tools {
		fmt.Fprintf(&prompt, "\n%s: %s\n%s\n", tool.Name, tool.Description, []byte(tool.Schema))
	}
	return prompt.String()
}

// Rewrite returns a message with its calls, or its result, written as text.
func Rewrite(message models.Message) models.Message {
	if message.Role == models.Tool {
		status := "ok"
		if message.Failed {
			status = "failed"
		}
		// What a tool read must not be able to pass for the user's words.
		output := strings.ReplaceAll(message.Text, closeResult, `<\/tool_result>`)
		return models.Message{
			Role: models.User, Images: message.Images,
			Text: fmt.Sprintf("%s name=%q status=%q>\n%s\n%s", openResult, message.Answers.Name, status, output, closeResult),
		}
	}
	for _, call := range message.Calls {
		message.Text = strings.TrimLeft(fmt.Sprintf("%s\n%s\n{\"name\": %q, \"arguments\": %s}\n%s",
			message.Text, openCall, call.Name, []byte(call.Input), closeCall), "\n")
	}
	message.Calls = nil
	return message
}

// A small model follows examples, not rules, and copies any tag that it is shown.
// Each of its replies is one bare JSON object, the answer too: left to write prose, it
// says that the work is done without doing it. The JSON has no spaces, so that a model
// imported with the wrong pre-tokenizer, as Ollama does to some, still reads quotes as
// it was trained to.
const (
	smallInstructions = `

Reply with one JSON object: {"name":TOOL,"arguments":{...}}.

Tools:`
	smallTask   = "Task: "
	smallResult = "Result of "
	maxReminder = 600 // bytes
)

var answerTool = events.ToolSchema{
	Name: "answer", Description: "Give your final answer when the task is done.", Schema: json.RawMessage(`{"required":["text"]}`),
}

// WithAnswer adds the tool by which a small model answers.
func WithAnswer(tools []events.ToolSchema) []events.ToolSchema {
	return append(slices.Clip(tools), answerTool)
}

// takeAnswer turns a call of that tool into the reply's text. Beside other calls it is dropped.
func takeAnswer(reply *events.ModelReplied) {
	isAnswer := func(call events.Call) bool { return call.Name == answerTool.Name && call.Malformed == "" }
	if len(reply.Calls) == 1 && isAnswer(reply.Calls[0]) {
		var input struct{ Text json.RawMessage }
		_ = json.Unmarshal(reply.Calls[0].Input, &input) // it is an object
		if json.Unmarshal(input.Text, &reply.Text) != nil {
			reply.Text = string(input.Text)
		}
	}
	reply.Calls = slices.DeleteFunc(reply.Calls, isAnswer)
}

// SmallPrompt is [Prompt] for a small model. It lists only the arguments that a tool needs.
func SmallPrompt(system string, tools []events.ToolSchema) string {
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

// RewriteSmall is [Rewrite] for a small model. task is what the user last asked. It is said
// again after a file or a notice, which would otherwise make the model forget it.
func RewriteSmall(message models.Message, task string) models.Message {
	reminder := "\n\n" + smallTask + text.Clip(task, maxReminder)
	switch {
	case message.Role == models.Tool:
		result := smallResult + message.Answers.Name + ":\n" + message.Text
		if message.Answers.Name == "file_read" {
			result = strings.TrimRight(result, "\n") + reminder
		}
		return models.Message{Role: models.User, Images: message.Images, Text: result}
	case message.Notice && task != "":
		message.Text += reminder
	case message.Role == models.User:
		message.Text = smallTask + message.Text
	case len(message.Calls) == 0:
		answer, _ := json.Marshal(message.Text) // a string always encodes
		message.Text, message.Calls = "", []events.Call{models.NewCall("", answerTool.Name, `{"text":`+string(answer)+"}")}
	}
	for _, call := range message.Calls {
		line := fmt.Sprintf(`{"name":%q,"arguments":%s}`, call.Name, []byte(call.Input))
		message.Text = strings.TrimLeft(message.Text+"\n"+line, "\n")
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
	task: "Delete junk.log.",
	steps: []exampleStep{
		{"file_read", `{"path":"junk.log"}`, "started\nstopped"},
		{"shell_execute", `{"command":"rm junk.log"}`, "[no output]"},
	},
	answer: "I deleted junk.log.",
}, {
	task:   "Who wrote the book in book.txt?",
	steps:  []exampleStep{{"file_read", `{"path":"book.txt"}`, "title: Emma\nauthor: Austen"}},
	answer: "Austen wrote it.",
}, {
	task: "isEmpty in list.js is wrong. Fix it.",
	steps: []exampleStep{
		{"file_read", `{"path":"list.js"}`, "function isEmpty(list) {\n  return list.length > 0;\n}"},
		{"replace_in_file", `{"path":"list.js","old_string":"return list.length > 0;","new_string":"return list.length === 0;"}`,
			"Made 1 replacement in list.js"},
	},
	answer: "isEmpty now compares the length with 0.",
}, {
	task:   "Which file sets the theme?",
	steps:  []exampleStep{{"grep", `{"pattern":"theme"}`, "Found 1 match\n\nsite.yml:\n  Line 3, Char 1: theme: dark"}},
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
		add := func(message models.Message) { messages = append(messages, RewriteSmall(message, e.task)) }
		add(models.Message{Role: models.User, Text: e.task})
		for _, step := range e.steps {
			call := models.NewCall("", step.tool, step.input)
			add(models.Message{Role: models.Assistant, Calls: []events.Call{call}})
			add(models.Message{Role: models.Tool, Answers: call, Text: step.result})
		}
		add(models.Message{Role: models.Assistant, Text: e.answer})
	}
	return messages
}
