// Package claudetool maps Claude Code's tools to Kamaji's: their names, and the fields of their inputs.
package claudetool

import (
	"slices"
	"strings"
)

// names gives, for each of Claude Code's tools, Kamaji's tools that do its work. The first is the closest.
var names = [...][2]string{
	{"Bash", `shell_execute shell_job run_check test_runner container
		git_status git_diff git_blame git_add git_commit git_conflict_list git_pr_create git_pr_list`},
	{"Read", "view read file_read read_file file_info"},
	{"Edit", "replace_in_file edit multiedit apply_patch git_conflict_resolve git_resolve_conflicts"},
	{"MultiEdit", "multiedit"},
	{"Write", "file_write write_file file_append"},
	{"Grep", "grep search_files"},
	{"Glob", "glob ls_tree tree file_list list_files"},
	{"LS", "ls_tree tree file_list list_files"},
	{"WebFetch", "fetch download"},
	{"WebSearch", "sourcegraph"},
	{"Agent", "task agent_manager"},
	{"Task", "task agent_manager"},
	{"TodoWrite", "plan"},
	{"AskUserQuestion", "question"},
	{"Skill", "skill"},
	{"ToolSearch", "tool_search"},
	{"BashOutput", "shell_job"},
	{"KillShell", "shell_job"},
	{"TaskOutput", "shell_job"},
	{"TaskStop", "shell_job"},
}

// Tools returns Kamaji's tools that do the work of one of Claude Code's, the closest first. It returns nil if there are none.
// An MCP tool has the same name in both, and is not listed.
func Tools(name string) []string {
	for _, pair := range names {
		if strings.EqualFold(pair[0], name) {
			return strings.Fields(pair[1])
		}
	}
	return nil
}

// Denied returns the tools that must be off for one of Claude Code's to be. A patch and a download create files, as Write does.
func Denied(name string) []string {
	if strings.EqualFold(name, "Write") {
		return append(Tools(name), "apply_patch", "download")
	}
	return Tools(name)
}

// Names returns Claude Code's names for one of Kamaji's tools, the closest first.
func Names(tool string) (found []string) {
	for _, pair := range names {
		if slices.Contains(strings.Fields(pair[1]), tool) {
			found = append(found, pair[0])
		}
	}
	return found
}
