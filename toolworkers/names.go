package toolworkers

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/toolworkers/tool"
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
	{"shell_execute", "shell shell_command run_shell_command exec_command execute_command execute_bash run_command run_terminal_cmd local_shell container.exec"},
	{"plan", "todo_write write_todos update_plan"},
	{"task", "agent"},
	{"question", "ask_user ask_user_question"},
}

// plainName drops what some models put round a tool's name: its namespace, and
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

// countedFromOne restates the offset of a model's call of read that has another agent's
// name for the path. Those agents count it from 1, and read so, no line is missed.
func countedFromOne(setting *tool.Call, t *tool.Tool, input json.RawMessage) json.RawMessage {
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
