package history

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/history/internal/clone"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

// moment is a workspace at one time.
type moment struct {
	files   map[string]events.FileState
	omitted []clone.Omitted // to be taken from the workspace as it is now
	// guessed is set if no snapshot tells of that time. The files are then as they
	// are now, less what the session changed later.
	guessed bool
}

func momentOf(tree *snapshot.Tree) moment {
	m := moment{files: map[string]events.FileState{}}
	tree.Walk(func(path string, entry *snapshot.Entry) {
		if entry.Omitted == snapshot.Kept {
			m.files[path] = entry.State()
		} else {
			m.omitted = append(m.omitted, clone.Omitted{Path: path, Folder: entry.IsFolder(), Why: entry.Omitted})
		}
	})
	return m
}

// momentAfter returns the files of a session's workspace just after the event at
// an index. s is that workspace or, if it is gone, what stands in for it.
func (s *site) momentAfter(ctx context.Context, t *timeline, workspace string, index int) (moment, error) {
	records := t.in(workspace)
	turn, _ := slices.BinarySearch(t.turns, index+1)
	split, _ := slices.BinarySearchFunc(records, index+1, func(r *record, index int) int { return r.index - index })
	earlier, later := records[:split], records[split:]
	tree, err := s.Store.Load(nearestSnapshot(earlier, later, turn))
	guessed := err != nil
	if guessed {
		if tree, err = s.Scan(ctx, snapshot.Focus{}); err != nil {
			return moment{}, err
		}
	}
	m := momentOf(tree)
	m.guessed = guessed
	// Calls that ran together may be recorded in another order than their
	// snapshots were taken in, so within the turn the ledger has the last word.
	states := map[string]events.FileState{}
	for _, r := range slices.Backward(later) {
		for _, change := range slices.Backward(r.Changes) {
			if guessed || r.turn == turn || !tree.Covers(change.Path) {
				states[change.Path] = change.Before
			}
		}
	}
	for _, r := range earlier {
		for _, change := range r.Changes {
			if guessed || r.turn == turn || !tree.Covers(change.Path) {
				states[change.Path] = change.After
			}
		}
	}
	m.overlay(states)
	return m, nil
}

// nearestSnapshot prefers one of the same turn, since users change files between turns.
func nearestSnapshot(earlier, later []*record, turn int) string {
	var last, next *record
	for _, r := range earlier {
		if r.Snapshots.After != "" {
			last = r
		}
	}
	for _, r := range slices.Backward(later) {
		if r.Snapshots.Before != "" {
			next = r
		}
	}
	switch {
	case next != nil && (last == nil || last.turn != turn && next.turn == turn):
		return next.Snapshots.Before
	case last != nil:
		return last.Snapshots.After
	}
	return ""
}

// overlay leaves nothing below a path that is no folder.
func (m *moment) overlay(states map[string]events.FileState) {
	maps.Copy(m.files, states)
	buried := func(name string) bool {
		for above := path.Dir(name); above != "."; above = path.Dir(above) {
			if state := m.files[above]; state.Kind != "" && !isFolder(state) {
				return true
			}
		}
		return false
	}
	m.omitted = slices.DeleteFunc(m.omitted, func(omitted clone.Omitted) bool {
		state, known := states[omitted.Path]
		return known && !isFolder(state) || buried(omitted.Path)
	})
	maps.DeleteFunc(m.files, func(name string, state events.FileState) bool { return state.Kind == "" || buried(name) })
}

// build fills an empty folder, and returns what could not be put there.
func (m moment) build(ctx context.Context, content *library, plan clone.Plan) ([]events.LeftOut, error) {
	plan.Files, plan.Omitted = m.files, m.omitted
	plan.Content = func(state events.FileState) (io.ReadCloser, error) { return content.open(ctx, state) }
	left, err := plan.Build(ctx)
	if err != nil {
		return nil, fmt.Errorf("copy the workspace to %s: %w", plan.To, err)
	}
	return left, nil
}
