package history

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/ledger"
)

// Forget erases what only these sessions use outside the ledger: snapshots, notes
// and copies. They must be whole trees, and still be in the ledger.
func (h *History) Forget(ctx context.Context, sessions []string) error {
	listed, err := h.options.Ledger.Sessions(ctx)
	if err != nil {
		return err
	}
	forgotten, workspaces := map[string]bool{}, map[string]string{}
	for _, id := range sessions {
		forgotten[id] = true
	}
	known := 0
	for _, session := range listed {
		if key, dir := h.locate(session.Workspace); forgotten[session.ID] && session.Workspace != "" {
			if known++; workspaces[key] == "" || filepath.Base(dir) == key {
				workspaces[key] = session.Workspace
			}
		}
	}
	for _, key := range names(filepath.Join(h.stateDir(), storesDir)) {
		// A damaged session may not tell where it worked.
		if workspace, used := workspaces[key]; used || known < len(forgotten) {
			err = errors.Join(err, h.sweep(ctx, key, workspace, forgotten))
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, id := range sessions {
		delete(h.recorded, id)
	}
	return err
}

func (h *History) sweep(ctx context.Context, key, workspace string, forgotten map[string]bool) error {
	store := h.store(key)
	if err := store.Lock(ctx); err != nil {
		return err
	}
	defer store.Unlock()
	if workspace != "" {
		if err := h.site(workspace).settleJournal(ctx); err != nil {
			return err
		}
	}
	needed, err := h.snapshotsOfNotes(key, forgotten)
	copies := filepath.Join(h.stateDir(), copiesDir, key)
	for _, id := range names(copies) {
		if note, whole := readCopyNote(filepath.Join(copies, id)); !whole || forgotten[id] || forgotten[note.Parent] || note.Parent == "" {
			err = errors.Join(err, h.removeCopy(filepath.Join(copies, id)))
		}
	}
	recorded, failure := h.snapshotsInUse(ctx, key, forgotten)
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	marks := store.NewMarks()
	marks.Add(needed...)
	for _, r := range recorded {
		marks.Add(snapshotIDs(r.Snapshots)...)
	}
	_ = os.Remove(filepath.Join(store.Dir, trimmedFile))
	return store.Sweep(marks)
}

func snapshotIDs(s events.Snapshots) []string {
	return []string{s.Before, s.After, s.GitBefore, s.GitAfter}
}

// snapshotsOfNotes returns those that unrecorded calls and children's copies need. It
// comes before the ledger is read, as a note goes only once the ledger has its result.
func (h *History) snapshotsOfNotes(key string, forgotten map[string]bool) ([]string, error) {
	needed, err := sweepNotes(filepath.Join(h.stateDir(), storesDir, key), forgotten)
	copies := filepath.Join(h.stateDir(), copiesDir, key)
	for _, id := range names(copies) {
		dir := filepath.Join(copies, id)
		if note, whole := readCopyNote(dir); whole && !forgotten[id] && !forgotten[note.Parent] && note.Parent != "" {
			noted, failure := sweepNotes(dir, forgotten)
			needed, err = append(append(needed, noted...), note.Base), errors.Join(err, failure)
		}
	}
	return needed, err
}

// sweepNotes removes the notes of forgotten sessions, and returns the snapshots of the others.
func sweepNotes(dir string, forgotten map[string]bool) (snapshots []string, err error) {
	for _, stage := range [...]string{runningDir, endedDir} {
		for _, name := range names(filepath.Join(dir, stage)) {
			path := filepath.Join(dir, stage, name)
			if session, _, _ := strings.Cut(name, "."); forgotten[session] {
				err = errors.Join(err, os.RemoveAll(path))
				continue
			}
			note, _ := readNoteAt(path)
			if snapshots = append(snapshots, note.Before, note.GitBefore); note.Found != nil {
				snapshots = append(snapshots, snapshotIDs(note.Found.Snapshots)...)
			}
		}
	}
	return snapshots, err
}

// pair is the snapshots of one event.
type pair struct {
	events.Snapshots
	position ledger.Position
}

// snapshotsInUse returns those of a store that the ledger names, the newest first.
func (h *History) snapshotsInUse(ctx context.Context, key string, forgotten map[string]bool) ([]pair, error) {
	listed, err := h.options.Ledger.Sessions(ctx)
	if err != nil {
		return nil, err
	}
	var snapshots []pair
	for _, session := range listed {
		if used, _ := h.locate(session.Workspace); used != key || session.Parent != nil || forgotten[session.ID] {
			continue
		}
		t, err := h.readTimeline(ctx, session.ID)
		if err != nil && !errors.As(err, &ledger.DamageError{}) {
			return nil, err
		}
		for _, r := range t.records {
			snapshots = append(snapshots, pair{r.Snapshots, r.position})
		}
	}
	slices.SortStableFunc(snapshots, func(a, b pair) int { return cmp.Compare(b.position, a.position) })
	return snapshots, nil
}
