package toolworkers

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/claudetool"
	"github.com/kamaji/kamaji/toolworkers/internal/patchtext"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// hookTarget is a call as a script written for Claude Code expects it.
type hookTarget struct {
	events.HookTarget
	input claudetool.Input
	// tool is set if input can be converted back into a call of it.
	tool string
}

// hookTargets goes by what a call does, and not by the name that the model used: whatever runs a command is Bash, and whatever
// writes a file is Edit or Write, once for each file.
func hookTargets(setting *tool.Call, t *tool.Tool, bound *tool.Invocation) (targets []hookTarget) {
	var own claudetool.Input
	_ = json.Unmarshal(bound.Input, &own) // it is an object
	input, effects := claudetool.ToClaude(t.Name, own), bound.Plan.Effects
	names := slices.DeleteFunc(claudetool.Names(t.Name), func(name string) bool { return name == "Bash" })
	add := func(names []string, file string, fields ...string) *hookTarget {
		target := hookTarget{input: maps.Clone(input)}
		target.Names = slices.Concat(names, []string{t.Name}, t.Aliases)
		if file != "" {
			target.Path = absolutePath(setting, file)
			target.input.Set("file_path", target.Path)
		}
		for pair := range slices.Chunk(fields, 2) {
			target.input.Set(pair[0], pair[1])
		}
		targets = append(targets, target)
		return &targets[len(targets)-1]
	}
	bash, edit, write := []string{"Bash"}, []string{"Edit"}, []string{"Write"}
	switch file := input.Text("file_path"); {
	case t.Name == "shell_execute":
		add(bash, "").tool = t.Name
	case t.Name == "apply_patch":
		sections, _ := patchtext.Parse(input.Text("input")) // its effects came from these
		folder := input.Text("workdir")
		clear(input)
		for _, section := range sections {
			before, after := sidesOf(section)
			file := paths.Join(folder, section.Path)
			if section.Kind == patchtext.Add {
				add(write, file, "content", section.Content)
				continue
			}
			add(edit, file, "old_string", before, "new_string", after).Removed = section.Kind == patchtext.Delete || section.MoveTo != ""
			if section.MoveTo != "" {
				add(write, paths.Join(folder, section.MoveTo), "content", after)
			}
		}
	case t.Name == "multiedit":
		var edits []claudetool.Input
		var before, after []string
		_ = json.Unmarshal(input["edits"], &edits) // they have been validated
		for _, edit := range edits {
			before, after = append(before, edit.Text("old_string")), append(after, edit.Text("new_string"))
		}
		add(names, file, "old_string", strings.Join(before, "\n"), "new_string", strings.Join(after, "\n"))
	case file != "" && len(names) > 0:
		add(names, file).tool = t.Name
	case effects.Command == "" && len(effects.Writes) == 0:
		add(names, "").tool = t.Name
	default:
		if effects.Command != "" {
			add(bash, "", "command", effects.Command)
		} else if len(effects.Hosts) > 0 {
			add(names, "")
		}
		for _, written := range effects.Writes {
			add([]string{"Write", "Edit"}, written)
		}
	}
	return targets
}

// absolutePath resolves links as the permission check does, so that a link does not hide a file from a guard.
func absolutePath(setting *tool.Call, file string) string {
	resolved, _ := paths.Resolve(setting, file) // the call's effects have resolved it
	if file = cmp.Or(resolved, file); filepath.IsAbs(file) {
		return file
	}
	return filepath.Join(setting.Workspace, file)
}

// sidesOf returns the text of a section's chunks, before and after.
func sidesOf(section patchtext.Section) (before, after string) {
	var old, updated []string
	for _, chunk := range section.Chunks {
		for _, line := range chunk.Lines {
			if line.Sign != patchtext.Added {
				old = append(old, line.Text)
			}
			if line.Sign != patchtext.Removed {
				updated = append(updated, line.Text)
			}
		}
	}
	return strings.Join(old, "\n"), strings.Join(updated, "\n")
}

// withInput returns the call that a hook's updatedInput asks for, or nil if that changes nothing. An argument that it
// leaves out keeps its value, unless it is one of the options that a hook written for Claude Code could mean to remove.
func (t hookTarget) withInput(updated claudetool.Input) (*events.Call, error) {
	merged := maps.Clone(t.input)
	for option := range strings.FieldsSeq("timeout run_in_background dangerouslyDisableSandbox offset limit") {
		delete(merged, option)
	}
	maps.Copy(merged, updated)
	switch {
	case maps.EqualFunc(merged, t.input, sameJSON):
		return nil, nil
	case t.tool == "":
		return nil, errors.New("changed the arguments, which cannot be done for this tool")
	}
	input, err := json.Marshal(claudetool.FromClaude(t.tool, merged))
	return &events.Call{Name: t.tool, Input: input}, err
}

// sameJSON ignores spacing, escapes and the order of keys.
func sameJSON(a, b json.RawMessage) bool {
	var left, right any
	return json.Unmarshal(a, &left) == nil && json.Unmarshal(b, &right) == nil && reflect.DeepEqual(left, right)
}
