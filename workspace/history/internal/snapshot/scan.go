package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/workspace/ignore"
)

// MaxFile is the size of the largest file that is kept.
const MaxFile = 16 << 20

// Allowance is how much that is new one scan takes in. What it leaves out stays
// out, so a workspace as large as a home folder costs a bounded time at each step.
type Allowance struct{ Entries, Bytes int64 }

// Scanner takes the snapshots of one workspace. Its store must be locked.
type Scanner struct {
	Store   *Store
	Root    string
	Head    string   // a file that names the latest snapshot, for the next process
	Exclude []string // absolute paths that are passed over
	Getenv  func(string) string

	allowance Allowance         // zero for the default
	clock     func(int64) int64 // coarsens times, in tests
	last      *Tree             // the cache
	epoch     int               // of the store, when last was made
	outer     [len(outerRules)]stamp
	notices   notices
}

// outerRules are the files, other than .gitignore, whose change a scan notices.
var outerRules = [...]string{".git/info/exclude", ".git/config"}

// Focus names the paths that a call says it writes. They are kept even if ignored.
type Focus struct {
	Paths []string
	// Only has the rest of the workspace taken as unchanged since the last scan.
	Only bool
}

// scan is one pass. It goes a level at a time, so that the allowance runs out in
// the depths of a workspace, and never at its top.
type scan struct {
	*Scanner
	began          int64
	entries, bytes atomic.Int64
	named          map[string]bool // the focus, and as false the folders above it
}

// visit is a folder to be looked at.
type visit struct {
	parent *visit
	index  int // in the parent's entries
	path   string
	// entry is the folder as it is now. It shares the old one's entries until one differs.
	entry Entry
	old   *Entry // nil unless it was entered last time
	owned bool
	rules func() *ignore.Rules
	stale bool // the rules may have changed
	whole bool // all below is to be looked at
	// crowded marks a folder that was too much, and is entered only for the focus.
	crowded bool
	inside  []*visit
}

// Refresh is Scan for the start of a call, and does not walk if the kernel has seen no
// change. A write that it does not report is found by the Scan after the call.
func (s *Scanner) Refresh(ctx context.Context, paths []string) (*Tree, error) {
	return s.Scan(ctx, Focus{Paths: paths, Only: s.notices.quiet()})
}

// Scan returns the workspace as it is now. It reads only files whose stamps have changed.
func (s *Scanner) Scan(ctx context.Context, focus Focus) (*Tree, error) {
	top, err := s.top(focus)
	if err != nil {
		return nil, err
	}
	run, whole := s.newScan(focus), top.whole
	if whole {
		s.notices.rearm()
	}
	var all []*visit
	for level := []*visit{top}; len(level) > 0; {
		inParallel(ctx, level, run.look)
		all = append(all, level...)
		var next []*visit
		for _, v := range level {
			next = append(next, v.inside...)
		}
		level = next
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if top.entry.Omitted != Kept {
		return nil, fmt.Errorf("%s cannot be listed", s.Root)
	}
	for _, v := range slices.Backward(all) {
		v.seal(s.Store)
	}
	if err := s.Store.Flush(); err != nil {
		return nil, err
	}
	tree := &Tree{root: top.entry}
	if s.last == nil || s.last.root.hash != tree.root.hash {
		s.writeHead(tree.ID())
	}
	if s.last, s.epoch = tree, s.Store.epoch; whole {
		s.notices.settle()
	}
	return tree, nil
}

// top finds the cache, and returns the visit to the workspace itself.
func (s *Scanner) top(focus Focus) (*visit, error) {
	now, err := s.stat(unix.AT_FDCWD, s.Root)
	if err != nil {
		return nil, &fs.PathError{Op: "scan", Path: s.Root, Err: err}
	}
	v := &visit{entry: Entry{stamp: now, racy: racy(now, time.Now().UnixNano())}, whole: !focus.Only}
	if v.stale = s.last == nil || s.epoch != s.Store.epoch; v.stale {
		id, _ := os.ReadFile(s.Head)
		s.last, _ = s.Store.Load(string(id)) // with no cache, every file is read
	}
	if s.last != nil {
		v.old = &s.last.root
	}
	for i, name := range outerRules {
		now, _ := s.stat(unix.AT_FDCWD, filepath.Join(s.Root, name))
		v.stale, s.outer[i] = v.stale || now != s.outer[i], now
	}
	v.whole = v.whole || v.stale || v.old.inode != now.inode
	return v, nil
}

func (s *Scanner) newScan(focus Focus) *scan {
	run := &scan{Scanner: s, began: time.Now().UnixNano(), named: map[string]bool{}}
	allowance := s.allowance
	if allowance == (Allowance{}) {
		allowance = Allowance{Entries: 150_000, Bytes: 512 << 20}
	}
	run.entries.Store(allowance.Entries)
	run.bytes.Store(allowance.Bytes)
	for _, named := range focus.Paths {
		run.named[named] = true
		for above := path.Dir(named); above != "." && above != "/" && !run.named[above]; above = path.Dir(above) {
			run.named[above] = false
		}
	}
	return run
}

// writeHead may fail unnoticed: any older snapshot is a sound cache too. It
// overwrites in place, because ext4 flushes a file that is truncated or replaced.
func (s *Scanner) writeHead(id string) {
	if head, err := os.OpenFile(s.Head, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		_, _ = head.WriteString(id)
		_ = head.Close()
	}
}

// More than this contend in the kernel.
const maxWalkers = 12

func inParallel(ctx context.Context, level []*visit, look func(context.Context, *visit)) {
	var taken atomic.Int64
	work := func() {
		for n := taken.Add(1); n <= int64(len(level)) && ctx.Err() == nil; n = taken.Add(1) {
			look(ctx, level[n-1])
		}
	}
	var helpers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxWalkers, len(level)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}

// put sets the entry at an index, which is at most the number of entries.
func (v *visit) put(index int, entry Entry) {
	if index < len(v.entry.entries) {
		old := &v.entry.entries[index]
		if old.name == entry.name && old.stamp == entry.stamp && old.racy == entry.racy && old.Omitted == entry.Omitted && old.hash == entry.hash {
			return
		}
	}
	if !v.owned {
		v.entry.entries, v.owned = slices.Clone(v.entry.entries), true
	}
	if index == len(v.entry.entries) {
		v.entry.entries = append(v.entry.entries, Entry{})
	}
	v.entry.entries[index] = entry
}

// seal stores a folder that changed, and hands it to its parent.
func (v *visit) seal(store *Store) {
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
		if now.kind = file; stat.Nlink > 1 {
			s.notices.doubt() // a write under its other name is reported only there
		}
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

// racy reports whether a write after began could get the same stamp. Kernels
// move a file's clock on only at each tick, and a file system that keeps whole
// seconds may round to two. Some keep no true time of change.
func racy(now stamp, began int64) bool {
	grain := int64(20 * time.Millisecond)
	if now.changed%int64(time.Second) == 0 || now.modified%int64(time.Second) == 0 {
		grain += int64(2 * time.Second)
	}
	return now.changed > began-grain || now.modified > began-grain && now.modified < began+int64(time.Minute)
}
