package claudetool

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Input is a tool's arguments, each as JSON.
type Input map[string]json.RawMessage

// Set gives an argument a text.
func (in Input) Set(name, text string) { in[name], _ = json.Marshal(text) }

// Text returns an argument if it is a string.
func (in Input) Text(name string) (text string) {
	_ = json.Unmarshal(in[name], &text)
	return text
}

// fields returns pairs of Kamaji's name for an argument and Claude Code's, where they differ.
func fields(tool string) []string {
	switch tool {
	case "shell_execute":
		return strings.Fields("background run_in_background unsandboxed dangerouslyDisableSandbox")
	case "edit":
		return strings.Fields("path file_path old old_string new new_string")
	case "view", "read", "file_read", "read_file", "file_info", "replace_in_file", "multiedit", "file_write", "write_file", "file_append":
		return strings.Fields("path file_path")
	case "grep":
		return strings.Fields("include glob")
	case "search_files":
		return strings.Fields("query pattern")
	case "task":
		return strings.Fields("agent subagent_type background run_in_background")
	case "skill":
		return strings.Fields("name skill")
	}
	return nil
}

// ToClaude returns the arguments of one of Kamaji's tools in Claude Code's names and units. Those that it lacks keep their names.
func ToClaude(tool string, own Input) Input { return convert(tool, own, true) }

// FromClaude is the inverse of [ToClaude].
func FromClaude(tool string, theirs Input) Input { return convert(tool, theirs, false) }

func convert(tool string, given Input, toClaude bool) Input {
	in := Input{}
	maps.Copy(in, given)
	for pair := range slices.Chunk(fields(tool), 2) {
		from, to := pair[1], pair[0]
		if toClaude {
			from, to = to, from
		}
		if value, found := in[from]; found {
			in[to] = value
			delete(in, from)
		}
	}
	milliseconds, firstLine := 1000.0, 1.0
	if !toClaude {
		milliseconds, firstLine = 0.001, -1
	}
	switch tool {
	case "shell_execute":
		in.change("timeout", func(n float64) float64 { return n * milliseconds })
	case "view", "read":
		in.change("offset", func(n float64) float64 { return max(n+firstLine, 0) })
	}
	return in
}

func (in Input) change(name string, to func(float64) float64) {
	if n, err := strconv.ParseFloat(string(in[name]), 64); err == nil {
		in[name] = strconv.AppendFloat(nil, to(n), 'f', -1, 64)
	}
}
