package snapshot

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ErrLimit is returned for a large file when the store is at its size limit.
var ErrLimit = errors.New("history is at its size limit; raise history-mb, or run `kamaji sessions prune`")

// Stat returns what is at a path now, without its content, or nil. It needs no lock.
func (s *Scanner) Stat(path string) (*Entry, error) {
	now, err := s.stat(unix.AT_FDCWD, filepath.Join(s.Root, path))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	entry := &Entry{stamp: now}
	if now.kind == special {
		entry.Omitted = Special
	}
	return entry, err
}

// Size is a file's, in bytes.
func (e *Entry) Size() int64 {
	if e == nil {
		return 0
	}
	return e.size
}

// HasBytes reports whether the entry is a file or a link, whose state needs a [Scanner.Capture].
func (e *Entry) HasBytes() bool { return e != nil && (e.kind == file || e.kind == link) }

// Unchanged reports whether two entries for a path have the same metadata.
func (e *Entry) Unchanged(other *Entry) bool {
	return e == other || e != nil && other != nil && e.stamp == other.stamp
}

// SameFile reports whether two entries for a path have the same inode.
func (e *Entry) SameFile(other *Entry) bool { return other != nil && e.inode == other.inode }

// Capture makes sure that the store has an intact copy of what [Scanner.Stat] found.
func (s *Scanner) Capture(path string, entry *Entry) error {
	known := s.last.Find(path)
	if known.Unchanged(entry) && !known.racy && known.hasContent() && s.Store.Check(known.hash) == nil {
		entry.hash = known.hash
		return nil
	}
	switch space := s.Store.Capacity(); {
	case !space.Fits(entry.size):
		return ErrDiskFull
	case entry.size > smallFile && entry.size > space.Limit:
		return ErrLimit
	}
	return errors.Join(s.keep(path, entry), s.Store.Flush())
}

// Find returns the entry at a path, or nil.
func (t *Tree) Find(path string) *Entry {
	if t == nil {
		return nil
	}
	entry := &t.root
	for name := range strings.SplitSeq(path, "/") {
		entry = entry.child(name)
	}
	return entry
}

// Holds reports whether the snapshot has a path, other than as an ignored file that a scan was asked for.
func (t *Tree) Holds(path string) bool {
	entry := t.Find(path)
	return entry != nil && entry.Omitted == Kept
}

// Known reports whether an entry of a snapshot has a state that can be restored.
func (e *Entry) Known() bool { return e == nil || e.hasContent() || e.kind == folder }

// Pick takes a snapshot of single files from anywhere; paths maps their names in the snapshot to where they are.
// Missing files are left out, and only changed ones are read.
func (s *Scanner) Pick(paths map[string]string) (*Tree, error) {
	began := time.Now().UnixNano()
	tree := &Tree{root: Entry{stamp: stamp{kind: folder}}}
	changed := false
	if s.picked == nil || s.pickedEpoch != s.Store.epoch {
		s.picked = &Tree{}
	}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		now, err := s.stat(unix.AT_FDCWD, paths[name])
		if err != nil || now.kind != file {
			continue
		}
		entry := Entry{name: name, stamp: now, racy: racy(now, began)}
		if old := s.picked.root.child(name); old != nil && old.stamp == now && !old.racy {
			entry.hash = old.hash
		} else {
			changed = true
			if !s.Store.Capacity().Fits(now.size) {
				return nil, ErrDiskFull
			}
			if entry.hash, entry.size, err = s.Store.keepAt(filepath.Dir(paths[name]), filepath.Base(paths[name]), now); err != nil {
				return nil, err
			}
		}
		tree.root.entries = append(tree.root.entries, entry)
	}
	tree.root.hash = s.picked.root.hash
	if changed || len(tree.root.entries) != len(s.picked.root.entries) {
		tree.root.hash = s.Store.putFolder(tree.root.entries)
	}
	s.picked, s.pickedEpoch = tree, s.Store.epoch
	return tree, s.Store.Flush()
}
