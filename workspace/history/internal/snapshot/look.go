package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/ignore"
)

const gitName = ".git"

// look brings a folder's entries up to date, and notes the folders to be entered.
func (s *scan) look(ctx context.Context, v *visit) {
	absolute := filepath.Join(s.Root, v.path)
	s.notices.watch(absolute)
	dir, err := unix.Open(absolute, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		v.entry.Omitted = Unreadable
		return
	}
	opened := os.NewFile(uintptr(dir), absolute)
	defer opened.Close()
	names, omitted := s.names(v, opened)
	if omitted != Kept {
		v.entry.Omitted = omitted
		return
	}
	s.findRules(v, dir, names)
	var old []Entry
	if v.old != nil {
		old, v.entry.entries, v.entry.hash = v.old.entries, v.old.entries, v.old.hash
	}
	count := 0
	for _, name := range names {
		for len(old) > 0 && old[0].name < name {
			old = old[1:]
		}
		var known *Entry
		if len(old) > 0 && old[0].name == name {
			known = &old[0]
		}
		if ctx.Err() == nil && s.examine(v, dir, count, name, known) {
			count++
		}
	}
	v.entry.entries = v.entry.entries[:count]
}

// names lists a folder only if its stamp has changed.
func (s *scan) names(v *visit, opened *os.File) ([]string, Omission) {
	if v.old != nil && v.old.stamp == v.entry.stamp && !v.old.racy {
		names := make([]string, len(v.old.entries))
		for i := range names {
			names[i] = v.old.entries[i].name
		}
		return names, Kept
	}
	_, wanted := s.named[v.path]
	optional := v.old == nil && v.parent != nil && !wanted
	if optional && s.entries.Load() <= 0 {
		return nil, TooMany
	}
	names, err := opened.Readdirnames(-1)
	switch {
	case err != nil:
		return nil, Unreadable
	case optional && s.entries.Add(-int64(len(names))) < 0:
		return nil, TooMany
	}
	for _, excluded := range s.Exclude {
		if filepath.Dir(excluded) == opened.Name() {
			names = slices.DeleteFunc(names, func(name string) bool { return name == filepath.Base(excluded) })
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, workspace.IsDraft), Kept
}

// findRules reads no ignore file: that waits until a name has to be judged.
func (s *scan) findRules(v *visit, dir int, names []string) {
	_, repository := slices.BinarySearch(names, gitName)
	var own stamp
	if _, listed := slices.BinarySearch(names, ignore.FileName); listed {
		own, _ = s.stat(dir, ignore.FileName)
	}
	old := v.old.child(ignore.FileName)
	v.stale = v.stale || repository != (v.old.child(gitName) != nil) ||
		old == nil && own != stamp{} || old != nil && (old.stamp != own || old.racy)
	v.whole = v.whole || v.stale || s.named[v.path] || s.named["."]
	v.rules = sync.OnceValue(func() *ignore.Rules {
		var rules *ignore.Rules
		absolute := filepath.Join(s.Root, v.path)
		if v.parent != nil {
			rules = v.parent.rules()
		} else {
			rules = ignore.Above(s.Root, s.Root, s.Getenv)
		}
		if repository {
			rules = rules.Repository(absolute, s.Getenv)
		}
		if own.kind == file {
			content, _ := workspace.ReadFile(s.Root, v.below(ignore.FileName), ignore.MaxSize) // git too goes on without it
			rules = rules.With(absolute, content)
		}
		return rules
	})
}

func (v *visit) below(name string) string {
	if v.parent == nil {
		return name
	}
	return v.path + "/" + name
}

// examine puts one entry at an index, and reports false if it has gone.
func (s *scan) examine(v *visit, dir, index int, name string, old *Entry) bool {
	wanted := false
	if len(s.named) > 0 {
		_, wanted = s.named[v.below(name)]
	}
	if !wanted && !v.whole && old != nil {
		v.put(index, *old)
		return true
	}
	now, err := s.stat(dir, name)
	if errors.Is(err, fs.ErrNotExist) {
		return false
	}
	if old != nil && old.kind != now.kind {
		old = nil
	}
	entry := Entry{name: name, stamp: now, Omitted: s.omission(v, name, now, old)}
	if wanted && (entry.Omitted != Kept || old != nil && old.Omitted == TooMany) {
		s.notices.doubt() // only a whole scan leaves it out again
	}
	switch {
	case err != nil:
		entry.Omitted = Unreadable
	case entry.Omitted == Repository && now.kind == folder:
		// The folder changes with every `git status`, and this log only when HEAD moves.
		s.watchLog(dir, filepath.Join(s.Root, v.below(name)))
		entry.stamp, _ = s.stat(dir, gitName+"/logs/HEAD")
		entry.kind = folder
	case entry.Omitted != Kept && (entry.Omitted != Ignored || !wanted):
	case now.kind == folder:
		s.enter(v, index, &entry, old, wanted)
	case old != nil && old.stamp == now && !old.racy && old.hasContent():
		entry.hash = old.hash
	case old != nil && old.stamp == now && old.Omitted == TooMany && !wanted:
		entry.Omitted = TooMany
	default:
		s.read(v.below(name), &entry, wanted || old != nil && old.hasContent())
	}
	v.put(index, entry)
	return true
}

// watchLog watches the folder of a repository's logs, or the one that it will be made in.
func (s *scan) watchLog(dir int, repository string) {
	if logs, _ := s.stat(dir, gitName+"/logs"); logs.kind == folder {
		repository += "/logs"
	}
	s.notices.watch(repository)
}

func (s *scan) omission(v *visit, name string, now stamp, old *Entry) Omission {
	switch {
	case strings.EqualFold(name, gitName):
		return Repository
	case now.kind == special:
		return Special
	case !utf8.ValidString(name):
		return OddName
	case v.entry.Omitted == Ignored:
		return Ignored
	case old != nil && !v.stale && (old.Omitted == Kept || old.Omitted == Ignored):
		return old.Omitted
	case v.rules().Ignores(filepath.Join(s.Root, v.below(name)), now.kind == folder):
		return Ignored
	}
	return Kept
}

// enter has a folder looked at with the next level. Until then it stands as it was.
func (s *scan) enter(v *visit, index int, entry, old *Entry, wanted bool) {
	crowded := old != nil && old.Omitted == TooMany && old.inode == entry.inode
	if (crowded || v.crowded) && !wanted {
		entry.Omitted = TooMany
		return
	}
	entry.racy = racy(entry.stamp, s.began)
	inner := &visit{parent: v, index: index, path: v.below(entry.name), entry: *entry, stale: v.stale, whole: v.whole, crowded: crowded || v.crowded}
	if old != nil && old.hasContent() {
		inner.old, entry.hash, entry.entries = old, old.hash, old.entries
	}
	v.inside = append(v.inside, inner)
}

// read stores an entry's content. Its stamp was taken first, so a write during
// the reading shows in the next scan.
func (s *scan) read(path string, entry *Entry, free bool) {
	if entry.size > MaxFile {
		entry.Omitted = TooLarge
		return
	}
	if !free && s.bytes.Add(-entry.size) < 0 {
		s.bytes.Add(entry.size)
		entry.Omitted = TooMany
		return
	}
	content, err := Content(s.Root, path, entry.kind == link)
	if err != nil {
		entry.Omitted = Unreadable
		return
	}
	entry.hash, entry.racy = s.Store.Keep(content), racy(entry.stamp, s.began)
}

// Content reads a file that is small enough to be kept, or the target of a link.
func Content(root, path string, isLink bool) ([]byte, error) {
	if isLink {
		target, err := workspace.Readlink(root, path)
		return []byte(target), err
	}
	return workspace.ReadFile(root, path, MaxFile)
}
