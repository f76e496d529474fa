package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/history/internal/clone"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

const (
	copyFile = "copy-1.json"
	// A scratch copy belongs to no session, so only its age can show it abandoned.
	scratchLife = 24 * time.Hour
)

// copyNote is written once a copy is whole.
type copyNote struct {
	Workspace string `json:"workspace"`
	Base      string `json:"base"`             // the snapshot of it as it was made
	Parent    string `json:"parent,omitempty"` // the session that delegated; empty for a scratch copy
	Maker     string `json:"maker"`
}

// thisProcess tells a copy that this process made. Copies are not synced, so one
// from before may have lost files to a power cut, which must not pass for work.
var thisProcess = sync.OnceValue(uuid.NewString)

func readCopyNote(dir string) (note copyNote, whole bool) {
	encoded, err := os.ReadFile(filepath.Join(dir, copyFile))
	return note, err == nil && json.Unmarshal(encoded, &note) == nil
}

func (s *site) copyDir(id string) (string, error) {
	if uuid.Validate(id) != nil {
		return "", bus.Invalid("%q is not a session id", id)
	}
	return filepath.Join(s.stateDir(), copiesDir, s.key, id), nil
}

// Copy makes a child's private copy of a workspace, unless it has one, and returns its path.
// A request that names no session is for a scratch copy.
func (h *History) Copy(ctx context.Context, request protocol.CopyRequest) (string, error) {
	s, err := h.lock(ctx, request.Workspace)
	if err != nil {
		return "", err
	}
	defer s.unlock()
	dir, err := s.copyDir(request.Child)
	if err != nil {
		return "", err
	}
	if note, whole := readCopyNote(dir); whole {
		return note.Workspace, nil
	}
	s.removeAbandoned(ctx)
	tree, err := s.Scan(ctx, snapshot.Focus{})
	if err != nil {
		return "", err
	}
	return s.makeCopy(ctx, dir, momentOf(tree), s.library(nil), request.Session)
}

// makeCopy shares what it can with the workspace only if the copy is for a parent's child.
func (s *site) makeCopy(ctx context.Context, dir string, m moment, content *library, parent string) (_ string, err error) {
	defer func() {
		if err != nil {
			_ = s.removeCopy(dir)
		}
	}()
	plan := m.plan(ctx, content, clone.Plan{From: s.Root, Share: parent != ""})
	if plan.To, err = plan.Surround(ctx, filepath.Join(dir, treeDir)); err != nil {
		return "", fmt.Errorf("copy the workspace: %w", err)
	}
	if _, err := build(ctx, plan); err != nil {
		return "", err
	}
	base, err := s.site(plan.To).Scan(ctx, snapshot.Focus{})
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(copyNote{Workspace: plan.To, Base: base.ID(), Parent: parent, Maker: thisProcess()})
	if err != nil {
		return "", err
	}
	return plan.To, atomicfile.WriteCache(filepath.Join(dir, copyFile), encoded)
}

// removeCopy takes the note first, so that what a crash leaves is not taken for whole.
func (h *History) removeCopy(dir string) error {
	_ = os.Remove(filepath.Join(dir, copyFile))
	h.mu.Lock()
	maps.DeleteFunc(h.sites, func(_ string, s *site) bool { return s.dir == dir })
	h.mu.Unlock()
	return clone.Remove(dir)
}

// removeAbandoned removes the copies that are not whole, or whose turn is over.
// What a child did in one is in the ledger.
func (s *site) removeAbandoned(ctx context.Context) {
	folder := filepath.Join(s.stateDir(), copiesDir, s.key)
	copies := names(folder)
	if len(copies) == 0 {
		return
	}
	sessions, err := s.options.Ledger.Sessions(ctx)
	idle := func(id string) bool {
		at := slices.IndexFunc(sessions, func(session ledger.Summary) bool { return session.ID == id })
		return err == nil && at >= 0 && sessions[at].Status == ledger.Idle
	}
	for _, id := range copies {
		dir := filepath.Join(folder, id)
		note, whole := readCopyNote(dir)
		info, err := os.Stat(dir)
		if !whole || idle(note.Parent) || note.Parent == "" && err == nil && time.Since(info.ModTime()) > scratchLife {
			_ = s.removeCopy(dir)
		}
	}
}

// removeCopiesOf removes what a crash left to a tree whose turns are all over.
func (s *site) removeCopiesOf(t *timeline) {
	folder := filepath.Join(s.stateDir(), copiesDir, s.key)
	for _, id := range names(folder) {
		if note, whole := readCopyNote(filepath.Join(folder, id)); !whole || t.sessions[note.Parent] != nil {
			_ = s.removeCopy(filepath.Join(folder, id))
		}
	}
}

// Merge brings what a child changed in its copy into the workspace, all or none.
// The copy goes when the request's call is [History.Recorded].
func (h *History) Merge(ctx context.Context, request protocol.CopyRequest) (merged protocol.Merged, _ error) {
	s, err := h.lock(ctx, request.Workspace)
	if err != nil {
		return merged, err
	}
	defer s.unlock()
	dir, err := s.copyDir(request.Child)
	if err != nil {
		return merged, err
	}
	if !s.noted(request.CallRef) {
		if merged, err = s.mergeCopy(ctx, dir, request); err != nil {
			return merged, err
		}
	}
	if note, _ := s.readNote(request.CallRef); note.Found != nil {
		merged.FileHistory = s.deliver(ctx, request.CallRef, *note.Found)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unheard[request.CallRef] = handed{site: s, bodies: h.unheard[request.CallRef].bodies, copy: dir}
	return merged, nil
}

// maxConflictDiff bounds the diff that a parent is given. The ledger has all of it.
const maxConflictDiff = 256 << 10

// mergeCopy leaves what it changed in the call's note, which is the proof.
func (s *site) mergeCopy(ctx context.Context, dir string, request protocol.CopyRequest) (merged protocol.Merged, _ error) {
	work, content, err := s.workIn(ctx, dir, request.Child)
	if err != nil {
		return merged, err
	}
	defer workspace.Lock(ctx, s.Root)()
	changes, conflicts := reconcile(ctx, s.Root, content, work.Changes)
	for _, conflict := range conflicts {
		merged.Conflicts = append(merged.Conflicts, conflict.Path)
	}
	for _, left := range work.LeftOut {
		merged.LeftOut = append(merged.LeftOut, events.LeftOut{Path: left.Path, Reason: "not merged from the child's copy: " + left.Reason})
	}
	prove := func(files events.FileHistory) error {
		files.MergedFrom, files.LeftOut = request.Child, append(files.LeftOut, merged.LeftOut...)
		encoded, err := json.Marshal(callNote{Found: &files})
		if err != nil {
			return err
		}
		return atomicfile.Write(s.notePath(endedDir, request.CallRef), encoded)
	}
	if len(conflicts) == 0 && len(changes) > 0 {
		// A file that cannot be written is for the parent to settle too.
		if err := s.transact(ctx, content, changes, proof{CallRef: request.CallRef}, prove); err != nil && !s.noted(request.CallRef) {
			merged.Conflicts = []string{err.Error()}
		}
	}
	if len(merged.Conflicts) > 0 {
		merged.Diff = text.Clip(Diff{Files: content.diff(ctx, work.Changes)}.String(), maxConflictDiff)
	}
	return merged, nil
}

// workIn returns what differs in a copy since it was made. The child's recorded
// changes tell of what snapshots leave out, and of all if the copy is in doubt.
func (s *site) workIn(ctx context.Context, dir, child string) (work snapshot.Difference, _ *library, _ error) {
	t, err := s.timelineOf(ctx, child)
	if err != nil {
		return work, nil, err
	}
	covered := func(string) bool { return false }
	if note, whole := readCopyNote(dir); whole && note.Maker == thisProcess() {
		base, lost := s.Store.Load(note.Base)
		now, unreadable := s.site(note.Workspace).Scan(ctx, snapshot.Focus{})
		if errors.Join(lost, unreadable) == nil {
			work, covered = snapshot.Compare(base, now), func(path string) bool { return base.Covers(path) && now.Covers(path) }
		}
	}
	work.Changes = slices.DeleteFunc(work.Changes, func(change events.FileChange) bool { return !covered(change.Path) })
	for _, r := range t.under(child) {
		work.Changes = append(work.Changes, slices.DeleteFunc(slices.Clone(r.Changes), func(change events.FileChange) bool { return covered(change.Path) })...)
	}
	merged := byPath(work.Changes)
	work.LeftOut = slices.DeleteFunc(work.LeftOut, func(left events.LeftOut) bool { return merged[left.Path] != nil })
	work.LeftOut = work.LeftOut[:min(len(work.LeftOut), maxLeftOut)]
	return work, s.library(t.library), ctx.Err()
}

// timelineOf reads the tree that a session is in, which is empty if it never started.
func (h *History) timelineOf(ctx context.Context, session string) (*timeline, error) {
	root := session
	err := h.options.Ledger.Read(ctx, ledger.Session(session), func(commit ledger.Commit) error {
		if start, ok := commit.Events[0].Data.(events.SessionStarted); ok && start.Root != "" {
			root = start.Root
		}
		return ledger.ErrStop
	})
	if err != nil {
		return nil, err
	}
	return h.readTimeline(ctx, root)
}
