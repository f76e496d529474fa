package snapshot

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// ErrLimit reports a large file that a store at its limit does not take.
var ErrLimit = errors.New("history is at its size limit; raise history-mb, or run `kamaji sessions prune`")

// Look returns what is at a path now, without its content, or nil. It needs no lock.
func (s *Scanner) Look(path string) (*Entry, error) {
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

// HasBytes reports whether the entry is a file or a link, whose state takes a [Scanner.Capture].
func (e *Entry) HasBytes() bool { return e != nil && (e.kind == file || e.kind == link) }

// Unchanged reports whether two looks at a path show that nothing has happened to it.
func (e *Entry) Unchanged(other *Entry) bool {
	return e == other || e != nil && other != nil && e.stamp == other.stamp
}

// SameFile reports whether two looks at a path found one file, and not another in its place.
func (e *Entry) SameFile(other *Entry) bool { return other != nil && e.inode == other.inode }

// Capture sees that the store holds, intact, the content of what [Scanner.Look] found.
func (s *Scanner) Capture(path string, entry *Entry) error {
	if known := s.last.Find(path); known.Unchanged(entry) && !known.racy && known.hasContent() && s.Store.Check(known.hash) == nil {
		entry.hash = known.hash
		return nil
	}
	switch room := s.Store.Room(); {
	case !room.Fits(entry.size):
		return ErrNoRoom
	case entry.size > smallFile && entry.size > room.Limit:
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

// Holds reports whether the snapshot has what is at a path, and not just because it was asked for it.
func (t *Tree) Holds(path string) bool {
	entry := t.Find(path)
	return entry != nil && entry.Omitted == Kept
}

// Known reports whether an entry of a snapshot has a state that can be restored.
func (e *Entry) Known() bool { return e == nil || e.hasContent() || e.kind == folder }

// AddContent marks the files that some hashes name.
func (m *Marks) AddContent(hashes ...string) {
	for _, hash := range hashes {
		m.content(ParseHash(hash))
	}
}
