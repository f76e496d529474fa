package toolworkers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/toolworkers/internal/patchtext"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/self"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

// otherNames lists, for a built-in tool, what other agents call it.
var otherNames = [][2]string{
	{"view", "view_file view_image open_file cat"},
	{"file_write", "create_file write_to_file"},
	{"file_append", "append_file append_to_file"},
	{"replace_in_file", "replace str_replace search_replace"},
	{"apply_patch", "patch"},
	{"grep", "grep_files grep_search search_file_content ripgrep rg"},
	{"glob", "find find_files file_search"},
	{"list_files", "ls list_directory"},
	{"ls_tree", "list list_dir"},
	{"shell_execute", `shell shell_command run_shell_command exec_command execute_command execute_bash run_command
		run_terminal_cmd local_shell container.exec`},
	{"plan", "todo_write write_todos update_plan"},
	{"task", "agent"},
	{"question", "ask_user ask_user_question"},
}

// plainName drops what some models put around a tool's name: its namespace, and
// the start of their next token.
func plainName(name string) string {
	name, _, _ = strings.Cut(strings.TrimSpace(name), "<|")
	for _, namespace := range []string{"functions.", "functions:", "function.", "tools.", "default_api.", "default_api:"} {
		name = strings.TrimPrefix(name, namespace)
	}
	return name
}

// byOtherName finds a built-in tool by another spelling, or by another agent's name
// for it. It is asked last, so that a user's own tool keeps such a name.
func (r registry) byOtherName(name string) *tool.Tool {
	name = tool.Fold(name)
	for own, t := range r.byName {
		if tool.Fold(own) == name {
			return t
		}
	}
	for _, names := range otherNames {
		for other := range strings.FieldsSeq(names[1]) {
			if tool.Fold(other) == name {
				return r.byName[names[0]]
			}
		}
	}
	return nil
}

// zeroBasedOffset converts the offset when a model calls read with another agent's name for
// the path. Those agents count lines from 1; if the guess is wrong, one extra line is shown.
func zeroBasedOffset(setting *tool.Call, t *tool.Tool, input json.RawMessage) json.RawMessage {
	if t.Name != "read" || setting.Scripted {
		return input
	}
	arguments := argumentsOf(input)
	offset, _ := strconv.Atoi(strings.Trim(string(arguments["offset"]), `"`)) // the tool reports a bad one
	if offset < 1 || !arguments.Has("file_path") && !arguments.Has("filePath") {
		return input
	}
	arguments.Set("offset", offset-1)
	return arguments.JSON()
}

const seeTools = "; `kamaji tools` lists them"

func (s *service) checkNames(_ context.Context, query protocol.ToolQuery) ([]string, error) {
	problems := make([]string, len(query.Names))
	for i, name := range query.Names {
		if r, err := rule.Parse(name); err == nil {
			problems[i] = s.registry.ruleProblem(r)
		} else if !protocol.IsExternal(name) && s.registry.lookUp(name) == nil && s.registry.byOtherName(name) == nil {
			problems[i] = fmt.Sprintf("there is no tool %q%s%s", text.OneLine(name, maxName), s.registry.suggest(name), seeTools)
		}
	}
	return problems, nil
}

// ruleProblem tells why a tool rule covers nothing. The tools of another program are not
// known until it runs.
func (r registry) ruleProblem(ruled rule.Rule) string {
	start, _, wild := strings.Cut(ruled.Pattern, "*")
	if ruled.Kind != rule.Tool || protocol.IsExternal(start) || r.byName[ruled.Pattern] != nil {
		return ""
	}
	names := namesOf(slices.Concat(r.tools, r.sourceTools())...)
	meant := r.byOtherName(ruled.Pattern)
	switch {
	case ruled.CoversTool(names...):
		return ""
	case !wild && meant != nil:
		return fmt.Sprintf("%s covers no tool; write tool(%s)", ruled, meant.Name)
	case !wild:
		return fmt.Sprintf("%s covers no tool%s%s. For one that only some workspaces have, write tool(%s*)",
			ruled, r.suggest(start), seeTools, start)
	}
	// A pattern may be for tools that are not here, unless it is one typo away from those that are.
	const shortest = 4
	for _, name := range append(names, protocol.ExternalPrefix, protocol.WorkerPrefix) {
		for length := len(start) - 1; len(start) >= shortest && length <= min(len(start)+1, len(name)); length++ {
			if !strings.HasPrefix(name, start) && text.Distance(name[:length], start) == 1 {
				return fmt.Sprintf("%s covers no tool (did you mean %s*?)%s", ruled, name[:length], seeTools)
			}
		}
	}
	if strings.HasPrefix(start, "mcp_") && len(start) > len("mcp_") {
		return fmt.Sprintf("%s covers no tool; a server's tools are named mcp__SERVER__TOOL", ruled)
	}
	return ""
}

// redirect returns the call that a call of t stands for, if its input is one that t
// itself would refuse or change.
func redirect(t *tool.Tool, input json.RawMessage) (events.Call, bool) {
	switch t.Name {
	case self.CallName:
		return innerCall(input)
	case "edit", "replace_in_file":
		return events.Call{Name: "multiedit", Input: input}, argumentsOf(input).Has("edits")
	}
	return events.Call{}, false
}

// unquoted undoes the quoting of a person's input, which comes as text.
func unquoted(input json.RawMessage) json.RawMessage {
	var typed string
	if json.Unmarshal(input, &typed) == nil {
		return json.RawMessage(typed)
	}
	return input
}

// argumentsOf returns nil for an input that is not an object.
func argumentsOf(input json.RawMessage) (arguments tool.Arguments) {
	_ = json.Unmarshal(unquoted(input), &arguments)
	return arguments
}

// innerCall passes the inner input on as it was written, so that it may have any
// form that its own tool takes.
func innerCall(input json.RawMessage) (events.Call, bool) {
	var inner struct {
		Name  string          `json:"name"`
		Input json.RawMessage `json:"input"`
	}
	input = unquoted(input)
	decoder := json.NewDecoder(bytes.NewReader(input))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&inner)
	return events.Call{Name: inner.Name, Input: inner.Input}, err == nil && inner.Name != "" && json.Valid(input)
}

// patchCall recognises a shell command that is nothing but apply_patch, which is
// how models trained on that tool often send it. input is as the shell tool has read it.
func patchCall(input json.RawMessage) (events.Call, bool) {
	given := argumentsOf(input)
	command := given.Text("command")
	if !strings.Contains(command, "*** Begin Patch") {
		return events.Call{}, false
	}
	patch, folder := patchtext.InCommand(command)
	arguments := tool.Arguments{}
	arguments.Set("input", patch)
	arguments.Set("workdir", paths.Join(given.Text("workdir"), folder))
	return events.Call{Name: "apply_patch", Input: arguments.JSON()}, patch != ""
}

func isEditor(name string) bool {
	editors := []string{"str_replace_editor", "str_replace_based_edit_tool", "text_editor", "file_editor"}
	return slices.Contains(editors, strings.ToLower(name))
}

// editorCall translates a call of Anthropic's text editor tool, each of whose
// commands is a tool here.
func editorCall(setting *tool.Call, input json.RawMessage) (events.Call, error) {
	arguments := argumentsOf(input)
	var name string
	switch arguments.Text("command") {
	case "view":
		name = "read"
		resolved, _ := paths.Resolve(setting, arguments.Text("path")) // the tool reports a bad path
		if info, err := workspace.Stat(setting.Workspace, resolved); err == nil && info.Mode.IsDir() {
			name = "ls_tree"
			arguments = tool.Arguments{"path": arguments["path"], "depth": json.RawMessage("2")}
		}
	case "create":
		name = "file_write"
	case "str_replace":
		name = "replace_in_file"
		if arguments.Has("old_str") && !arguments.Has("new_string") {
			arguments.SetDefault("new_str", "")
		}
	case "insert":
		name = "replace_in_file"
	default:
		return events.Call{}, errors.New(`invalid input: "command" must be "view", "create", "str_replace" or "insert"; ` +
			`to undo an edit, make the opposite one`)
	}
	delete(arguments, "command")
	return events.Call{Name: name, Input: arguments.JSON()}, nil
}
