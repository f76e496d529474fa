package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// How many levels a wildcard is followed outside the projects, and in the folders that toolchains need.
const (
	outsideDepth   = 3
	toolchainDepth = 2
)

// unsearched folders are entered only by a pattern that names them. They are large, and what looks like a key in a
// dependency is usually a CA bundle.
var unsearched = []string{".git", "node_modules", "site-packages"}

// gitControls are what a pattern such as **/.git/config matches. They are tried by name, to avoid searching git's
// objects.
var gitControls = []string{"config", "config.worktree", "commondir", "hooks"}

// finder turns patterns into the paths that they cover now, since a mount needs a path. It caches folder listings.
type finder struct {
	workspace string
	projects  []string
	sets      [2]pathglob.Set // the unreadable and the unwritable
	names     pathglob.Set    // the last name of each pattern: a cheap first test
	plain     []string        // the patterns without a wildcard, as paths
	bases     []string        // where the others start

	mu       sync.Mutex
	listings map[string]listing
}

type listing struct {
	inode   uint64
	changed syscall.Timespec
	trusted bool
	isTop   bool
	covered []string
	folders []string
}

// found is what patterns cover, by absolute paths that may contain symlinks.
type found struct {
	unreadable, unwritable []string
	// unlisted folders could hold anything.
	unlisted []string
}

func newFinder(rules policy) *finder {
	f := &finder{workspace: rules.Workspace, projects: rules.projects}
	f.sets = [2]pathglob.Set{pathglob.New(f.workspace, rules.Unreadable...), pathglob.New(f.workspace, rules.Unwritable...)}
	var names []string
	for _, pattern := range slices.Concat(rules.Unreadable, rules.Unwritable) {
		if strings.HasPrefix(pattern, "!") {
			continue
		}
		base, rest := pathglob.Split(pattern)
		if !filepath.IsAbs(base) {
			base = filepath.Join(f.workspace, base)
		}
		if rest == "" {
			f.plain = append(f.plain, base)
			continue
		}
		for path.Base(rest) == "**" {
			rest = path.Dir(rest)
		}
		names = append(names, "/"+path.Base(rest))
		f.bases = append(f.bases, base)
		if workspace.Within(f.workspace, base) {
			f.plain = append(f.plain, f.workspace)
			f.bases = append(f.bases, f.workspace)
		}
	}
	f.names = pathglob.New("/", names...)
	f.plain, f.bases = sorted(f.plain), sorted(f.bases)
	return f
}

func (f *finder) find(pol policy) (result found) {
	f.mu.Lock()
	defer f.mu.Unlock()
	walk := walk{finder: f, fresh: make(map[string]listing, len(f.listings)), covered: slices.Clone(f.plain)}
	f.dropChanged()
	for _, base := range f.bases {
		if base != pol.home {
			walk.enter(base, outsideDepth)
			continue
		}
		for _, path := range pol.readable { // the rest is hidden
			walk.enter(resolvePath(path).path, outsideDepth)
		}
	}
	for _, folder := range slices.Backward(pol.searched) { // an inner one first, for its full depth
		walk.enter(folder, toolchainDepth)
	}
	f.listings = walk.fresh
	for _, path := range sorted(walk.covered) {
		if f.sets[0].Covers(path) {
			result.unreadable = append(result.unreadable, path)
		}
		if f.sets[1].Covers(path) {
			result.unwritable = append(result.unwritable, path)
		}
	}
	result.unlisted = walk.unlisted
	for _, top := range sorted(walk.nested) {
		if workspace.Within(top, pol.Top) && top != pol.Top {
			result.unwritable = append(result.unwritable, gitrepo.ControlsOf(top, pol.getenv).All()...)
		}
	}
	return result
}

// dropChanged drops the cached listings of folders that have changed. This is most of a search's cost, so it is
// parallel.
func (f *finder) dropChanged() {
	folders := slices.Collect(maps.Keys(f.listings))
	changed := make([]bool, len(folders))
	const foldersPerWorker = 100
	workspace.InParallel(context.Background(), len(folders), min(len(folders)/foldersPerWorker+1, workspace.MaxWorkers), func(_, i int) {
		var stat syscall.Stat_t
		err := syscall.Stat(folders[i], &stat)
		known := f.listings[folders[i]]
		changed[i] = err != nil || !known.trusted || known.inode != stat.Ino || known.changed != stat.Ctim
	})
	for i, folder := range folders {
		if changed[i] {
			delete(f.listings, folder)
		}
	}
}

type walk struct {
	*finder
	fresh             map[string]listing
	covered, unlisted []string
	nested            []string // the tops of work trees
}

func (w *walk) enter(folder string, depth int) {
	inside := withinAny(folder, w.projects)
	if _, done := w.fresh[folder]; done || depth <= 0 && !inside {
		return
	}
	list, err := w.list(folder)
	if err != nil {
		if inside && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			w.unlisted = append(w.unlisted, folder)
		}
		return
	}
	w.fresh[folder] = list
	w.covered = append(w.covered, list.covered...)
	if list.isTop {
		w.nested = append(w.nested, folder)
	}
	for _, below := range list.folders {
		w.enter(below, depth-1)
	}
}

func (f *finder) list(folder string) (listing, error) {
	if known, current := f.listings[folder]; current {
		return known, nil
	}
	var stat syscall.Stat_t
	if err := syscall.Stat(folder, &stat); err != nil {
		return listing{}, err
	}
	// A second change within one tick of the file system's clock would not show.
	tick := 50 * time.Millisecond
	if stat.Ctim.Nsec == 0 {
		tick = 2 * time.Second
	}
	list := listing{inode: stat.Ino, changed: stat.Ctim, trusted: time.Since(time.Unix(stat.Ctim.Unix())) > tick}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		candidate := f.names.Covers("/" + entry.Name())
		if entry.Name() == ".git" { // a folder, or a submodule's pointer to one
			list.isTop = true
			for _, name := range gitControls {
				list.covered = append(list.covered, filepath.Join(folder, ".git", name))
			}
		}
		if !candidate && !entry.IsDir() {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		if candidate && (f.sets[0].Covers(path) || f.sets[1].Covers(path)) {
			list.covered = append(list.covered, path)
		}
		open := entry.IsDir() && !slices.Contains(unsearched, entry.Name()) && (!candidate || !f.sets[0].Covers(path))
		if open && (f.sets[0].Reaches(path) || f.sets[1].Reaches(path)) {
			list.folders = append(list.folders, path)
		}
	}
	return list, err
}
