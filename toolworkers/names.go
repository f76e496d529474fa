package toolworkers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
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
