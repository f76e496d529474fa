package loop

import (
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// Work is what one turn of a tree did to the workspace, and what it was not allowed to.
type Work struct {
	Denied []protocol.Denial

	workspace string
	inCopy    map[string]bool // sessions whose changes count only once they are merged
	changes   map[string]events.FileChange
}

func (w *Work) apply(root string, event events.Event) {
	switch data := event.Data.(type) {
	case events.SessionStarted:
		if event.Session == root {
			*w = Work{workspace: data.Workspace, inCopy: map[string]bool{}, changes: map[string]events.FileChange{}}
		} else if w.inCopy != nil {
			w.inCopy[event.Session] = data.Workspace != w.workspace
		}
	case events.TurnStarted:
		if event.Session == root {
			w.Denied = nil
			clear(w.changes)
		}
	case events.ToolFinished:
		if data.Status == events.StatusDenied {
			w.Denied = append(w.Denied, protocol.Denial{
				Agent: event.Agent, Tool: data.Tool, Title: data.Title, Reason: strings.TrimPrefix(data.Output, deniedPrefix),
			})
		}
		if w.changes != nil && !w.inCopy[event.Session] {
			w.change(data.Changes)
		}
	}
}

func (w *Work) change(changes []events.FileChange) {
	for _, change := range changes {
		if earlier, known := w.changes[change.Path]; known {
			change.Before = earlier.Before
		}
		w.changes[change.Path] = change
	}
}

// Files lists, in order, the files that are not as they were when the turn began.
func (w *Work) Files() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.changes)), func(path string) bool {
		change := w.changes[path]
		return change.Before == change.After || change.Before.Hash == "" && change.After.Hash == ""
	})
}
