package history

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
)

const ownerAll = 0o700

func isFolder(state events.FileState) bool { return state.Kind == events.Folder }

// step is one effect on the files: it gives a path a state.
type step struct {
	path  string
	state events.FileState
}

// steps orders the work for changes that are sorted by path. Folders are writable
// until the end, and all that goes is gone before anything comes.
func steps(changes []events.FileChange) []step {
	var opening, removals, writes, closing []step
	for _, change := range changes {
		before, after := change.Before, change.After
		if isFolder(before) && before.Mode&ownerAll != ownerAll {
			opening = append(opening, step{change.Path, events.FileState{Kind: events.Folder, Mode: before.Mode | ownerAll}})
		}
		if after.Kind == "" || before.Kind != "" && isFolder(before) != isFolder(after) {
			removals = append(removals, step{path: change.Path})
		}
		if isFolder(after) && after.Mode&ownerAll != ownerAll {
			closing = append(closing, step{change.Path, after})
			after.Mode |= ownerAll
		}
		if after.Kind != "" {
			writes = append(writes, step{change.Path, after})
		}
	}
	slices.Reverse(removals)
	slices.Reverse(closing)
	return slices.Concat(opening, removals, writes, closing)
}

// write makes changes that are sorted by path, and syncs them.
func (h *History) write(ctx context.Context, dir string, content *library, changes []events.FileChange) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, step := range steps(changes) {
		h.onWrite()
		if err := step.take(ctx, root, content); err != nil {
			return err
		}
	}
	return nil
}

func (s step) take(ctx context.Context, root *os.Root, content *library) error {
	from, err := content.open(ctx, s.state)
	if err != nil {
		return fmt.Errorf("%s: %w", s.path, err)
	}
	defer from.Close()
	mode := fs.FileMode(s.state.Mode).Perm()
	switch s.state.Kind {
	case "":
		return workspace.Remove(root.Name(), s.path)
	case events.Symlink:
		target, err := io.ReadAll(io.LimitReader(from, events.MaxFileBody))
		if err != nil {
			return err
		}
		return workspace.Symlink(root.Name(), s.path, string(target))
	case events.RegularFile:
		return workspace.Put(root.Name(), s.path, from, mode)
	case events.Folder:
		if err := root.MkdirAll(s.path, ownerAll); err != nil {
			return err
		}
		info, err := root.Lstat(s.path)
		if err != nil || info.Mode().Perm() == mode {
			return err
		}
		return root.Chmod(s.path, mode|info.Mode()&(fs.ModeSetgid|fs.ModeSticky))
	}
	return fmt.Errorf("%s is a %s, which a newer Kamaji recorded; upgrade to restore it", s.path, s.state.Kind)
}
