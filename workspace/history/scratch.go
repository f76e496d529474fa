package history

import (
	"context"
	"slices"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/history/internal/clone"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

// Scratch is an independent copy of a workspace, in which a recorded session can be run again.
type Scratch struct {
	Workspace string
	// Dir holds the copy, and goes with it. The caller may make a folder in it.
	Dir     string
	Guesses // about the session's start

	original string
	history  *History
	timeline *timeline // nil for a copy of the workspace as it is
}

// NewScratch copies a workspace as it was when a tree of sessions began, or as it
// is if there are no events. standby is used if there are none, or theirs is gone.
func (h *History) NewScratch(ctx context.Context, recorded []events.Event, standby string) (*Scratch, error) {
	t, scratch := h.newTimeline(""), &Scratch{history: h}
	if len(recorded) > 0 {
		t.root, scratch.timeline = recorded[0].Session, t
		t.apply(recorded...)
	}
	s, err := h.lock(ctx, t.home(ctx, standby))
	if err != nil {
		return nil, err
	}
	defer s.unlock()
	s.removeAbandoned(ctx)
	m, err := s.momentAfter(ctx, t, t.member(t.root).Workspace, 0)
	if err != nil {
		return nil, err
	}
	if scratch.Dir, err = s.copyDir(uuid.NewString()); err != nil {
		return nil, err
	}
	scratch.original = s.Root
	if len(recorded) > 0 {
		scratch.Guesses = m.guesses(s.Root)
	}
	scratch.Workspace, err = s.makeScratch(ctx, scratch.Dir, m, s.withStore(t.content))
	return scratch, err
}

// CatchUp applies to the copy what the user changed, by hand or by an undo, before the turn that starts at an index.
func (scratch *Scratch) CatchUp(ctx context.Context, index int) error {
	t := scratch.timeline
	if t == nil || scratch.Guessed {
		return nil
	}
	s, err := scratch.history.lock(ctx, scratch.Workspace)
	if err != nil {
		return err
	}
	defer s.unlock()
	target, err := s.momentAfter(ctx, t, t.member(t.root).Workspace, index)
	if err != nil || target.guessed {
		return err
	}
	tree, err := s.Scan(ctx, snapshot.Focus{})
	if err != nil {
		return err
	}
	var wanted []events.FileChange
	now := momentOf(tree)
	for path, state := range target.files {
		retargeted := state.Kind == events.Symlink && now.files[path].Kind == events.Symlink // when the copy was made
		if now.files[path] != state && !retargeted {
			wanted = append(wanted, events.FileChange{Path: path, Before: now.files[path], After: state})
		}
	}
	for path, state := range now.files {
		_, stays := target.files[path]
		if !stays && !slices.ContainsFunc(target.omitted, func(o clone.Omitted) bool { return within(o.Path, path) }) {
			wanted = append(wanted, events.FileChange{Path: path, Before: state})
		}
	}
	if err := s.applyMergeable(ctx, s.withStore(t.content), wanted); err != nil {
		return err
	}
	// The user may have committed too, and the replay's own commits have other ids.
	return target.plan(ctx, s.withStore(t.content), clone.Plan{From: scratch.original, To: scratch.Workspace}).ResetGit(ctx, scratch.Dir)
}

// Adopt applies the recorded changes of a call that cannot be run again, to the copy or a copy of it.
func (scratch *Scratch) Adopt(ctx context.Context, workspace string, changes []events.FileChange) error {
	if len(changes) == 0 || scratch.timeline == nil {
		return nil
	}
	s, err := scratch.history.lock(ctx, workspace)
	if err != nil {
		return err
	}
	defer s.unlock()
	return s.applyMergeable(ctx, s.withStore(scratch.timeline.content), restorableIn(changes))
}

// Remove deletes the copy. What it cannot delete is removed after a day.
func (scratch *Scratch) Remove() { _ = scratch.history.removeCopy(scratch.Dir) }

// TempCopy copies a folder for work whose changes are thrown away. After a crash, the copy is removed once the session
// is idle.
func (h *History) TempCopy(ctx context.Context, folder, session string) (path string, remove func(), err error) {
	request := protocol.CopyRequest{CallRef: protocol.CallRef{Session: session}, Workspace: folder, Child: uuid.NewString()}
	copied, err := h.Copy(ctx, request)
	if err != nil {
		return "", nil, err
	}
	_, dir := h.locate(copied.Path)
	return copied.Path, func() { _ = h.removeCopy(dir) }, nil
}
