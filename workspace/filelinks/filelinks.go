// Package filelinks finds the other names of files that match patterns: symlink targets and hard links.
package filelinks

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/workspace/pathglob"
)

const (
	// maxEntries bounds the breadth-first search of a workspace as large as a home folder.
	maxEntries = 200_000
	// A result is cached for this many times as long as it took to find, which bounds the share of time spent
	// searching.
	reuseFactor = 20
	maxReuse    = 2 * time.Second
	// clockTick is how long a second change to a folder may leave its modification time unchanged.
	clockTick = 50 * time.Millisecond
)

// unsearched folders are large, and package managers fill them with hard links.
var unsearched = []string{".git", "node_modules", "site-packages"}

// Search says where to look, and for what. Its paths are absolute.
type Search struct {
	Workspace string
	// Repository, if set, is a folder above the workspace that is searched too.
	Repository string
	// Elsewhere lists files, and folders that are searched without their subfolders.
	Elsewhere []string
	// Inside and Outside are the patterns that apply in the workspace, and outside it.
	Inside, Outside []string
}

// Alias is a path with the content of a covered one. Both are absolute.
type Alias struct{ Path, Of string }

// Found is the result of a search.
type Found struct {
	Covered []string // the files that the patterns cover
	Aliases []Alias
}

// Finder repeats a search, and lists again only the folders that have changed. It is safe for concurrent use.
type Finder struct {
	Search
	inside, outside pathglob.Set

	mu       sync.Mutex
	listings map[string]listing
	found    Found
	expires  time.Time
}

type listing struct {
	info             fs.FileInfo // of the folder; nil if it may change unnoticed
	entries          int
	folders, covered []string
}

// NewFinder reads nothing yet.
func NewFinder(search Search) *Finder {
	return &Finder{
		Search: search,
		inside: pathglob.New(search.Workspace, search.Inside...), outside: pathglob.New(search.Workspace, search.Outside...),
	}
}

func (f *Finder) patternsAt(file string) pathglob.Set {
	if relative, err := filepath.Rel(f.Workspace, file); err == nil && filepath.IsLocal(relative) {
		return f.inside
	}
	return f.outside
}

// Find returns a result that may be cached. The caller must not change it.
func (f *Finder) Find() Found {
	f.mu.Lock()
	defer f.mu.Unlock()
	began := time.Now()
	if began.Before(f.expires) {
		return f.found
	}
	folders, covered := f.walk()
	f.found = Found{Covered: covered}
	shared := map[fileID]string{}
	for _, file := range covered {
		info, err := os.Lstat(file)
		if err == nil && info.Mode()&fs.ModeSymlink != 0 {
			if info, err = os.Stat(file); err == nil && info.Mode().IsRegular() {
				target, _ := Target(file)
				f.found.Aliases = append(f.found.Aliases, Alias{Path: target, Of: file})
			}
		}
		if err == nil && HasHardLinks(info) {
			shared[idOf(info)] = file
		}
	}
	if len(shared) > 0 {
		f.addHardLinks(folders, shared)
	}
	f.expires = time.Now().Add(min(reuseFactor*time.Since(began), maxReuse))
	return f.found
}

// walk returns the folders of the workspace and the repository, and all covered files.
func (f *Finder) walk() (folders, covered []string) {
	fresh := make(map[string]listing, len(f.listings))
	entries := 0
	for _, top := range []string{f.Workspace, f.Repository} {
		for queue := []string{top}; top != "" && len(queue) > 0 && entries < maxEntries; queue = queue[1:] {
			if _, seen := fresh[queue[0]]; !seen {
				list := f.list(queue[0])
				fresh[queue[0]] = list
				entries += list.entries
				folders = append(folders, queue[0])
				covered = append(covered, list.covered...)
				queue = append(queue, list.folders...)
			}
		}
	}
	for _, place := range f.Elsewhere {
		if _, seen := fresh[place]; !seen {
			fresh[place] = f.list(place)
			covered = append(covered, fresh[place].covered...)
		}
	}
	f.listings = fresh
	return folders, covered
}

func (f *Finder) list(folder string) (list listing) {
	info, err := os.Stat(folder)
	if err != nil {
		return list
	}
	if known := f.listings[folder]; known.info != nil && os.SameFile(known.info, info) && known.info.ModTime().Equal(info.ModTime()) {
		return known
	}
	patterns := f.patternsAt(folder)
	allCovered := patterns.Covers(folder)
	if !info.IsDir() {
		if allCovered {
			list.covered = []string{folder}
		}
		return list
	}
	if time.Since(info.ModTime()) > clockTick {
		list.info = info
	}
	entries, _ := os.ReadDir(folder) // what cannot be listed has no names to find
	list.entries = len(entries)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case entry.IsDir():
			if !slices.Contains(unsearched, name) {
				list.folders = append(list.folders, filepath.Join(folder, name))
			}
		case (allCovered || patterns.MayCoverName(name)) && patterns.Covers(filepath.Join(folder, name)):
			list.covered = append(list.covered, filepath.Join(folder, name))
		}
	}
	return list
}

// addHardLinks looks at every file, so it runs only if a covered one has a second name.
func (f *Finder) addHardLinks(folders []string, shared map[fileID]string) {
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			info, err := entry.Info()
			if err != nil || !HasHardLinks(info) {
				continue
			}
			if file, of := filepath.Join(folder, entry.Name()), shared[idOf(info)]; of != "" && !f.patternsAt(file).Covers(file) {
				f.found.Aliases = append(f.found.Aliases, Alias{Path: file, Of: of})
			}
		}
	}
}

type fileID struct{ device, inode uint64 }

func idOf(info fs.FileInfo) fileID {
	stat := info.Sys().(*syscall.Stat_t)
	return fileID{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Dev is an int32 on macOS
}

// HasHardLinks reports whether a regular file has more than one name.
func HasHardLinks(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.Mode().IsRegular() && stat.Nlink > 1
}

// Target returns a file's absolute path with symlinks resolved, and whether the file has another name of either kind.
func Target(file string) (target string, linked bool) {
	file, _ = filepath.Abs(file)
	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return file, false
	}
	info, err := os.Lstat(target)
	return target, target != file || err == nil && HasHardLinks(info)
}
