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

// A mount can protect only a path that exists. What a command creates under a protected name is quarantined afterwards.
// It is renamed and not removed, in case the user created it meanwhile.

// existing returns the unwritable paths in the repository that exist, or the file that blocks one, such as a worktree's
// .git.
func (s policy) existing(protected found) map[string]bool {
	paths := map[string]bool{}
	for _, path := range protected.unwritable {
		if !s.inRepository(path) {
			continue
		}
		if to := resolvePath(path); to.exists {
			paths[path] = true
		} else if to.blocked && filepath.Base(to.path) == ".git" && to.mode.IsRegular() {
			paths[to.path] = true
		}
	}
	return paths
}

// quarantine renames the protected paths that exist now and did not before.
func (s policy) quarantine(before map[string]bool, now found, unlisted []string) (names []string) {
	for _, path := range slices.Sorted(maps.Keys(s.existing(now))) {
		if !before[path] && !withinAny(path, unlisted) && s.rename(path) == nil {
			names = append(names, s.name(path))
		}
	}
	return names
}

// watchedPaths lists the missing files that git would run or read its config from. They are quarantined even if they
// appear after a call has returned, when they may be the user's work. git's own folder is read-only by then, and git
// itself never puts a commondir there.
func (s policy) watchedPaths(before map[string]bool) (paths []string) {
	for _, path := range slices.Concat(s.controls.Linked, s.controls.Files) {
		inWorkTree := workspace.Within(path, s.Top) && !workspace.Within(path, s.Common)
		if !before[path] && !exists(path) && (inWorkTree || path == filepath.Join(s.Common, "commondir")) {
			paths = append(paths, path)
		}
	}
	return paths
}

const watchInterval = 100 * time.Millisecond

// startWatch checks for those paths for as long as any process runs in an instance.
func (s *Sandbox) startWatch(in *instance, pol policy, paths []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	in.checkWatched = func() {
		for _, path := range paths {
			if exists(path) {
				_ = pol.rename(path) // the next round tries again
			}
		}
	}
	if in.watch != nil || !slices.Contains(s.instances, in) {
		return
	}
	in.watch = time.AfterFunc(watchInterval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		busy := in.watch != nil && in.supervisor.busy() // before the check, so that a process's last write is seen
		in.checkWatched()
		if busy {
			in.watch.Reset(watchInterval)
		} else {
			in.stopWatch()
		}
	})
}

func (in *instance) stopWatch() {
	in.watch = nil
	in.checkWatched = func() {}
}

// rename uses an [os.Root], since a command may be swapping symlinks meanwhile.
func (s policy) rename(path string) error {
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
	free := name + QuarantineSuffix
	for n := 2; ; n++ {
		if _, err := root.Lstat(free); err != nil {
			return root.Rename(name, free)
		}
		free = fmt.Sprintf("%s.%d%s", name, n, QuarantineSuffix)
	}
}
