package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// Scanner takes the snapshots of one workspace. Its store must be locked.
type Scanner struct {
	Store   *Store
	Root    string
	Head    string   // a file that names the latest snapshot, for the next process
	Exclude []string // absolute paths to skip
	Getenv  func(string) string

	allowance allowance         // zero for the default
	clock     func(int64) int64 // coarsens times, in tests
	last      *Tree             // the cache
	epoch     int               // the store's epoch when last was made
	entries   int64             // how many last holds, or 0 if that is not known
	git       gitStamps
	copied    bool // last is of the workspace that this one was copied from

	picked      *Tree // the cache of Pick
	pickedEpoch int
}

// gitStamps are those of the files, other than .gitignore, that decide what is ignored.
type gitStamps struct{ exclude, config, index stamp }

// Focus names the paths that a call says it writes. They are kept even if ignored.
type Focus struct {
	Paths []string
	// Only assumes that the rest of the workspace has not changed since the last scan.
	Only bool
	// Ignored also stores ignored files that cannot be rebuilt, within [ignoredAllowance].
	Ignored bool
}

// scan is one pass. It is breadth-first, so that the allowance runs out deep in a workspace, and never at its top.
type scan struct {
	*Scanner
	began   int64
	allowed allowance
	named   map[string]bool // the focus, and as false the folders above it
	// fresh is how many entries of new folders may still be added, and retry how many of folders that were left out
	// earlier.
	fresh, retry             atomic.Int64
	totalEntries, totalBytes atomic.Int64 // what the snapshot has so far
	// ignoredEntries and ignoredBytes are what is left of [ignoredAllowance].
	ignoredEntries, ignoredBytes atomic.Int64
}

// visit is a folder to be scanned.
type visit struct {
	parent *visit
	index  int // in the parent's entries
	path   string
	// entry is the folder as it is now. It shares the old one's entries until one differs.
	entry Entry
	old   *Entry // nil unless it was entered last time
	owned bool
	rules func() *ignore.Rules
	// excluded reports whether a pattern ignores it, as it may one that holds tracked files.
	excluded  func() bool
	stale     bool // the rules may have changed
	reindexed bool // what is tracked may have changed
	whole     bool // everything below is scanned
	// share is how many entries it is guaranteed. Its subfolders divide the rest, so that a huge one crowds out no
	// other.
	share int64
	// oversized marks a folder that once exceeded the allowance, or is in one.
	oversized bool
	required  bool // it is named, or holds a tracked file
	inside    []*visit
	waiting   []*visit // the oversized subfolders that are not required
	unread    []*unread
}

// Scan returns the workspace as it is now. It reads only files whose stamps have changed.
func (s *Scanner) Scan(ctx context.Context, focus Focus) (*Tree, error) {
	git := s.gitStamps()
	top, err := s.top(focus, git)
	if err != nil {
		return nil, err
	}
	run := s.newScan(focus)
	top.share = run.allowed.Entries / 3
	all := run.descend(ctx, []*visit{top})
	if top.whole {
		all = append(all, run.descend(ctx, run.retried(all))...)
	}
	run.readFiles(ctx, all, top.whole)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if top.entry.Omitted != Kept {
		return nil, fmt.Errorf("%s cannot be listed", s.Root)
	}
	for _, v := range slices.Backward(all) {
		v.finish(s.Store)
	}
	if err := s.Store.Flush(); err != nil {
		return nil, err
	}
	tree := &Tree{root: top.entry}
	if s.last == nil || s.last.root.hash != tree.root.hash {
		s.writeHead(tree.ID())
	}
	s.last, s.epoch, s.git = tree, s.Store.epoch, git
	if top.whole {
		s.entries = run.totalEntries.Load()
	}
	return tree, nil
}

// descend returns the visits to some folders and to all below them, parents first.
func (s *scan) descend(ctx context.Context, level []*visit) (all []*visit) {
	for len(level) > 0 {
		workspace.InParallel(ctx, len(level), workspace.MaxWorkers, func(_, i int) { s.scanFolder(ctx, level[i]) })
		all = append(all, level...)
		var next []*visit
		for _, v := range level {
			for _, inner := range v.inside {
				inner.share = v.share / int64(len(v.inside))
			}
			next = append(next, v.inside...)
		}
		level = next
	}
	return all
}

// retried returns the folders that were left out and may fit now, because they or
// the rest of the workspace have changed.
func (s *scan) retried(visits []*visit) (level []*visit) {
	stored := s.totalEntries.Load()
	if stored >= s.allowed.Entries {
		return nil
	}
	s.retry.Store(s.allowed.Entries - stored)
	for _, v := range visits {
		for _, inner := range v.waiting {
			old := v.old.child(inner.entry.name)
			if stored < s.entries || s.entries == 0 || old == nil || old.stamp != inner.entry.stamp {
				level = append(level, inner)
			}
		}
	}
	return level
}

// top loads the cache, and returns the visit to the workspace itself.
func (s *Scanner) top(focus Focus, git gitStamps) (*visit, error) {
	now, err := s.stat(unix.AT_FDCWD, s.Root)
	if err != nil {
		return nil, &fs.PathError{Op: "scan", Path: s.Root, Err: err}
	}
	v := &visit{entry: Entry{stamp: now, racy: racy(now, time.Now().UnixNano())}, whole: !focus.Only}
	v.stale = s.last == nil || s.epoch != s.Store.epoch
	if v.stale {
		s.last, _ = s.Store.Load(s.Latest()) // without it, every file is read
		s.entries = 0
	}
	if s.last != nil {
		v.old = &s.last.root
	}
	v.stale = v.stale || git.exclude != s.git.exclude || git.config != s.git.config
	v.reindexed = git.index != s.git.index
	v.whole = v.whole || v.stale || v.reindexed || v.old.inode != now.inode
	return v, nil
}

// Latest returns the id of the snapshot that the next scan starts from.
func (s *Scanner) Latest() string {
	id, _ := os.ReadFile(s.Head)
	return string(id)
}

func (s *Scanner) gitStamps() (stamps gitStamps) {
	if own, common := ignore.GitDirs(userfile.FromRoot(s.Root)[0]); own != "" {
		stamps.exclude, _ = s.stat(unix.AT_FDCWD, filepath.Join(common, "info", "exclude"))
		stamps.config, _ = s.stat(unix.AT_FDCWD, filepath.Join(common, "config"))
		stamps.index, _ = s.stat(unix.AT_FDCWD, filepath.Join(own, "index"))
	}
	return stamps
}

func (s *Scanner) newScan(focus Focus) *scan {
	run := &scan{Scanner: s, began: time.Now().UnixNano(), allowed: cmp.Or(s.allowance, defaultAllowance), named: map[string]bool{}}
	run.fresh.Store(run.allowed.Entries)
	if focus.Ignored {
		run.ignoredEntries.Store(ignoredAllowance.Entries)
		run.ignoredBytes.Store(ignoredAllowance.Bytes)
	}
	for _, named := range focus.Paths {
		run.named[named] = true
		for above := path.Dir(named); above != "." && above != "/" && !run.named[above]; above = path.Dir(above) {
			run.named[above] = false
		}
	}
	return run
}

// writeHead may fail unnoticed: any older snapshot is a valid cache too. It
// overwrites in place, because ext4 flushes a file that is truncated or replaced.
func (s *Scanner) writeHead(id string) {
	if head, err := os.OpenFile(s.Head, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = head.WriteString(id)
		_ = head.Close()
	}
}

// put sets the entry at an index, which is at most the number of entries.
func (v *visit) put(index int, entry Entry) {
	if index < len(v.entry.entries) {
		old := &v.entry.entries[index]
		if old.name == entry.name && old.stamp == entry.stamp && old.racy == entry.racy &&
			old.Omitted == entry.Omitted && old.hash == entry.hash {
			return
		}
	}
	if !v.owned {
		v.entry.entries = slices.Clone(v.entry.entries)
		v.owned = true
	}
	if index == len(v.entry.entries) {
		v.entry.entries = append(v.entry.entries, Entry{})
	}
	v.entry.entries[index] = entry
}

// finish stores a folder if it changed, and updates its entry in the parent.
func (v *visit) finish(store *Store) {
	switch {
	case v.entry.Omitted != Kept && v.entry.Omitted != Ignored:
		v.entry.hash, v.entry.entries = Hash{}, nil
	case v.owned || v.old == nil || len(v.entry.entries) != len(v.old.entries):
		v.entry.hash = store.putFolder(v.entry.entries)
	}
	if v.parent != nil {
		v.parent.put(v.index, v.entry)
	}
}

func (s *Scanner) stat(dir int, name string) (stamp, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	for errors.Is(err, unix.EINTR) {
		err = unix.Fstatat(dir, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err != nil {
		return stamp{}, err
	}
	now := stamp{mode: uint16(stat.Mode & 0o777), size: stat.Size, modified: stat.Mtim.Nano(), changed: stat.Ctim.Nano(), inode: stat.Ino}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		now.kind = file
	case unix.S_IFLNK:
		now.kind = link
	case unix.S_IFDIR:
		now.kind = folder
	}
	if s.clock != nil {
		now.modified, now.changed = s.clock(now.modified), s.clock(now.changed)
	}
	return now, nil
}

// racy reports whether a write after began could get the same stamp. Kernels advance file times only once per tick, a
// file system that stores whole seconds may round to two, and some have no real change time.
func racy(now stamp, began int64) bool {
	granularity := int64(20 * time.Millisecond)
	if now.changed%int64(time.Second) == 0 || now.modified%int64(time.Second) == 0 {
		granularity += int64(2 * time.Second)
	}
	return now.changed > began-granularity || now.modified > began-granularity && now.modified < began+int64(time.Minute)
}

// ScanCopy is the first scan of a fresh copy of the workspace that original is a snapshot of. It reads no file whose
// size, mode and modification time match that snapshot.
func (s *Scanner) ScanCopy(ctx context.Context, original *Tree) (*Tree, error) {
	s.last, s.epoch, s.git = original, s.Store.epoch, s.gitStamps()
	s.entries = 0
	s.copied = true
	defer func() { s.copied = false }()
	return s.Scan(ctx, Focus{})
}

// isCopyOf reports whether a file matches another's stamp in the fields that copying preserves.
func (now stamp) isCopyOf(old stamp) bool {
	return now.kind == file && now.mode == old.mode && now.size == old.size && now.modified == old.modified
}
