package agents

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace"
)

// subfolders holds the instructions that the model gets before its next step. A crash loses them, and the next call
// that reaches their folders finds them again.
type subfolders struct {
	due     []protocol.File
	settled map[string]bool // files that need not be given: empty, hidden, or in the system prompt
	checked map[string]bool // folders in which a command has changed files
}

// reach notes the instructions of the subfolders that a call names. It returns the call's result if that has to wait for them.
func (d *driver) reach(ctx context.Context, call *loop.Call, planned protocol.Planned, verdict protocol.Verdict) (events.Payload, error) {
	if len(planned.Instructions) == 0 || verdict.Action == protocol.ActionDeny || d.state.Turn.Goal != events.GoalAnswer {
		return nil, nil
	}
	isDue := d.subfolders.has
	isKnown := func(file string) bool { return d.state.Instructed(file) || d.subfolders.settled[file] }
	unseen := slices.DeleteFunc(planned.Instructions, isKnown)
	if unread := slices.DeleteFunc(slices.Clone(unseen), isDue); len(unread) > 0 {
		if err := d.readInstructions(ctx, unread); err != nil {
			return nil, err
		}
		for _, file := range slices.DeleteFunc(unread, isDue) {
			d.subfolders.settled[file] = true
		}
	}
	return d.state.HeldForInstructions(call, planned, verdict, slices.DeleteFunc(unseen, isKnown)), nil
}

func (s *subfolders) has(file string) bool {
	return slices.ContainsFunc(s.due, func(due protocol.File) bool { return due.Path == file })
}

func (d *driver) readInstructions(ctx context.Context, reached []string) error {
	access := d.access()
	found, err := protocol.Inspect.Call(ctx, d.Bus, protocol.InspectRequest{Access: access, Reached: reached})
	if err != nil || len(found.Instructions) == 0 {
		return err
	}
	hidden, err := protocol.ListHidden.Call(ctx, d.Bus, access)
	if err != nil {
		return err
	}
	for _, file := range readable(found.Instructions, hidden, access.Workspace) {
		file.Path = workspace.Rel(access.Workspace, file.Path)
		if file.Problem != "" {
			file.Text = "[It cannot be read: " + file.Problem + "]"
		}
		inPrompt := strings.Contains(d.state.Context.System, "/"+file.Path+"\n"+file.Text)
		if !inPrompt && !d.state.Instructed(file.Path) && !d.subfolders.has(file.Path) {
			d.subfolders.due = append(d.subfolders.due, file)
		}
	}
	return nil
}

// readable leaves out the files that the rules hide, and those that they import.
func readable(files []protocol.File, hidden protocol.Hidden, root string) []protocol.File {
	covers, dropped := hidden.Matcher(root), map[string]bool{}
	return slices.DeleteFunc(files, func(file protocol.File) bool {
		dropped[file.Path] = dropped[file.From] || file.Target != "" && covers(workspace.Rel(root, file.Target))
		return dropped[file.Path]
	})
}

// instruct stages the instructions that are due, and reports whether there were any.
func (d *driver) instruct(ctx context.Context) bool {
	if d.state.Turn.Goal != events.GoalAnswer {
		return false
	}
	d.followCommands(ctx)
	due := d.subfolders.due
	if len(due) == 0 {
		return false
	}
	given := events.InstructionsGiven{Text: "The project has more instructions for the folders that you have reached. Follow them there."}
	for _, file := range due {
		given.Files = append(given.Files, file.Path)
		share := max(d.state.Context.Window/len(due), 1000) // in bytes, so about a third of the window in all
		given.Text += fmt.Sprintf("\n\n# Instructions from %s\n%s", file.Path, text.Clip(file.Text, share))
	}
	d.subfolders.due = nil
	d.stage(given)
	return true
}

// followCommands finds the instructions of folders that the latest commands changed without naming them.
func (d *driver) followCommands(ctx context.Context) {
	folders := map[string]bool{}
	for _, call := range d.state.Turn.Calls {
		for _, change := range call.Result.Changes {
			if folder := path.Dir(change.Path); call.Effects.Command != "" && folder != "." && !d.subfolders.checked[folder] {
				folders[folder], d.subfolders.checked[folder] = true, true
			}
		}
	}
	if len(folders) > 0 {
		_ = d.readInstructions(ctx, slices.Sorted(maps.Keys(folders))) // a call that names such a folder asks again
	}
}
