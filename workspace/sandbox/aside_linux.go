package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/workspace"
)

// A mount protects only what exists. What a command creates under a protected
// name is put out of use afterwards; it is renamed, not removed, in case it was
// the user who made it meanwhile.

// present returns the unwritable paths in the repository that lead somewhere, or
// the file that stands in their way, as a worktree's .git does.
func (s site) present(protected found) map[string]bool {
	paths := map[string]bool{}
	for _, path := range protected.unwritable {
		if !s.inRepository(path) {
			continue
		}
		if to := trace(path); to.exists {
			paths[path] = true
		} else if to.barred && filepath.Base(to.path) == ".git" && to.mode.IsRegular() {
			paths[to.path] = true
		}
	}
	return paths
}

// setAside renames what is there now and was not before.
func (s site) setAside(before map[string]bool, now found, unlisted []string) (names []string) {
	for _, path := range slices.Sorted(maps.Keys(s.present(now))) {
		if !before[path] && !withinAny(path, unlisted) && s.rename(path) == nil {
			names = append(names, s.name(path))
		}
	}
	return names
}

// patrolled lists what is set aside even if it appears after a call has returned, when
// it may be the user's work: the missing files that git would run or take its config from.
// git's own folder is sealed by then, and git itself never puts a commondir there.
func (s site) patrolled(before map[string]bool) (paths []string) {
	for _, path := range slices.Concat(s.controls.Linked, s.controls.Files) {
		if !before[path] && !exists(path) && (workspace.Within(path, s.Top) && !workspace.Within(path, s.Common) || path == filepath.Join(s.Common, "commondir")) {
			paths = append(paths, path)
		}
	}
	return paths
}

const patrolInterval = 100 * time.Millisecond

// startPatrol has a box inspected for as long as anything runs in it.
func (s *Sandbox) startPatrol(b *box, at site, paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b.inspect = func() {
		for _, path := range paths {
			if exists(path) {
				_ = at.rename(path) // the next round tries again
			}
		}
	}
	if b.patrol != nil || !slices.Contains(s.boxes, b) {
		return
	}
	b.patrol = time.AfterFunc(patrolInterval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		busy := b.patrol != nil && b.keeper.busy() // first, so that a last act is seen
		b.inspect()
		if busy {
			b.patrol.Reset(patrolInterval)
		} else {
			b.patrol, b.inspect = nil, func() {}
		}
	})
}

// rename works through a root, since a command may be swapping links as it does.
func (s site) rename(path string) error {
	folder := s.Top
	if !workspace.Within(path, folder) {
		folder = s.Common
	}
	name := strings.TrimPrefix(path, folder+"/")
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	const writeByOwner = 0o200
	if parent, err := root.Stat(filepath.Dir(name)); err == nil && parent.Mode()&writeByOwner == 0 {
		_ = root.Chmod(filepath.Dir(name), parent.Mode()|writeByOwner) // the rename reports a failure
	}
	free := name + SetAsideSuffix
	for n := 2; ; n++ {
		if _, err := root.Lstat(free); err != nil {
			return root.Rename(name, free)
		}
		free = fmt.Sprintf("%s.%d%s", name, n, SetAsideSuffix)
	}
}
