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
	"sync/atomic"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/ignore"
)

const gitName = ".git"

// scanFolder updates a folder's entries, and queues its subfolders.
func (s *scan) scanFolder(ctx context.Context, v *visit) {
	absolute := filepath.Join(s.Root, v.path)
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
		old = v.old.entries
		v.entry.entries, v.entry.hash = old, v.old.hash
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
		if ctx.Err() == nil && s.scanEntry(v, dir, count, name, known) {
			count++
		}
	}
	v.entry.entries = v.entry.entries[:count]
	s.totalEntries.Add(int64(count))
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
	pool := &s.fresh
	if v.oversized {
		pool = &s.retry
	}
	optional := v.old == nil && v.parent != nil && !v.required
	if optional && v.share <= 0 && pool.Load() <= 0 {
		return nil, TooMany
	}
	names, err := opened.Readdirnames(-1)
	if err != nil {
		return nil, Unreadable
	}
	if beyond := int64(len(names)) - v.share; optional && beyond > 0 && !take(pool, beyond) {
		return nil, TooMany
	}
	v.share = max(v.share-int64(len(names)), 0)
	for _, excluded := range s.Exclude {
		if filepath.Dir(excluded) == opened.Name() {
			names = slices.DeleteFunc(names, func(name string) bool { return name == filepath.Base(excluded) })
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(names, workspace.IsTempFile), Kept
}

// take takes all of an amount from a pool, or none.
func take(pool *atomic.Int64, amount int64) bool {
	for left := pool.Load(); left >= amount; left = pool.Load() {
		if pool.CompareAndSwap(left, left-amount) {
			return true
		}
	}
	return false
}

// findRules reads no ignore file: that is deferred until a name has to be matched.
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
	v.excluded = sync.OnceValue(func() bool {
		return v.parent != nil && !repository && (v.parent.excluded() || v.parent.rules().Ignores(filepath.Join(s.Root, v.path), true))
	})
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
			content, _ := workspace.ReadFile(s.Root, v.below(ignore.FileName), ignore.MaxSize) // git also skips an unreadable one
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

// scanEntry puts one entry at an index, and reports false if it no longer exists.
func (s *scan) scanEntry(v *visit, dir, index int, name string, old *Entry) bool {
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
	entry := Entry{name: name, stamp: now}
	entry.Omitted = s.omission(v, &entry, old)
	unchanged := old != nil && (old.stamp == now || s.copied && now.isCopyOf(old.stamp))
	switch {
	case err != nil:
		entry.Omitted = Unreadable
	case entry.Omitted == Repository && now.kind == folder:
		// The folder changes with every `git status`, and this log only when HEAD moves.
		entry.stamp, _ = s.stat(dir, gitName+"/logs/HEAD")
		entry.kind = folder
	case entry.Omitted != Kept && (entry.Omitted != Ignored || !wanted && !s.admitIgnored(v, &entry)):
	case now.kind == folder:
		s.enter(v, index, &entry, old, wanted)
	case unchanged && !old.racy && old.hasContent() && s.stillStored(v, old, wanted):
		entry.hash = old.hash
		s.totalBytes.Add(entry.size)
	default:
		waiting := unchanged && old.Omitted == TooMany && !wanted && !s.newlyTracked(v, &entry)
		v.unread = append(v.unread, &unread{in: v, index: index, entry: entry, named: wanted, waiting: waiting})
		if old != nil {
			entry = *old // until it is read
		}
	}
	v.put(index, entry)
	return true
}

// stillStored reports whether a file's content is still in the store. One that a call is about to write is verified in
// full, since this is the last chance to repair its stored copy.
func (s *scan) stillStored(v *visit, old *Entry, wanted bool) bool {
	switch {
	case wanted:
		return s.Store.Check(old.hash) == nil
	case !v.stale:
		return true
	case old.size > MaxChunk:
		return s.Store.hasAll(old.hash)
	}
	return s.Store.has(old.hash)
}

func (s *scan) tracks(v *visit, entry *Entry) bool {
	return v.rules().Tracks(filepath.Join(s.Root, v.below(entry.name)), entry.kind == folder)
}

// newlyTracked is tracks for an entry that the last scan left out.
func (s *scan) newlyTracked(v *visit, entry *Entry) bool {
	return (v.stale || v.reindexed) && s.tracks(v, entry)
}

func (s *scan) omission(v *visit, entry, old *Entry) Omission {
	decided := old != nil && !v.stale
	switch {
	case strings.EqualFold(entry.name, gitName):
		return Repository
	case entry.kind == special:
		return Special
	case !utf8.ValidString(entry.name):
		return OddName
	case decided && (old.Omitted == Kept || old.Omitted == TooMany):
		return Kept
	case decided && old.Omitted == Ignored && !v.reindexed:
		return Ignored
	}
	excluded := v.excluded() || v.entry.Omitted == Ignored ||
		v.rules().Ignores(filepath.Join(s.Root, v.below(entry.name)), entry.kind == folder)
	if excluded && !s.tracks(v, entry) {
		return Ignored
	}
	return Kept
}

// enter queues a folder for the next level. Until then it keeps its old entries.
func (s *scan) enter(v *visit, index int, entry, old *Entry, wanted bool) {
	inner := &visit{
		parent: v, index: index, path: v.below(entry.name), entry: *entry,
		stale: v.stale, reindexed: v.reindexed, whole: v.whole, oversized: v.oversized, required: wanted,
	}
	inner.entry.racy = racy(entry.stamp, s.began)
	switch {
	case old != nil && old.hasContent():
		inner.old = old
		entry.racy = inner.entry.racy
		entry.hash, entry.entries = old.hash, old.entries
	case old != nil && old.Omitted == TooMany && old.inode == entry.inode:
		inner.oversized = true
		inner.required = wanted || s.newlyTracked(v, entry)
		if !inner.required {
			entry.Omitted = TooMany
			v.waiting = append(v.waiting, inner)
			return
		}
	default:
		inner.required = wanted || s.tracks(v, entry)
	}
	v.inside = append(v.inside, inner)
}
