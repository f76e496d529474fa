package snapshot

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// allowance is how much new, untracked content one scan stores. What it leaves out is added later only while the whole
// snapshot is within the allowance, so that a workspace as large as a home folder costs a bounded time per step.
type allowance struct{ Entries, Bytes int64 }

var defaultAllowance = allowance{Entries: 150_000, Bytes: 512 << 20}

// ignoredAllowance is enough for a project's databases, settings and notes, and bounds the cost of its data.
var ignoredAllowance = allowance{Entries: 5_000, Bytes: 128 << 20}

// admitIgnored reports whether an ignored entry is to be stored, and charges the allowance for it.
func (s *scan) admitIgnored(v *visit, entry *Entry) bool {
	const maxListing = 256 << 10 // a folder of that size has some 10,000 entries
	isFolder := entry.kind == folder
	switch {
	case s.ignoredEntries.Load() == 0, ignore.Rebuildable(entry.name, isFolder, v.entry.Omitted == Ignored),
		isFolder && entry.size > maxListing:
		return false
	case isFolder:
		return !ignore.IsMarkedOutput(filepath.Join(s.Root, v.below(entry.name))) && take(&s.ignoredEntries, 1)
	}
	// A few large files must not keep the small ones out.
	return take(&s.ignoredEntries, 1) && (entry.size <= smallIgnored || take(&s.ignoredBytes, entry.size))
}

const (
	smallIgnored = 16 << 10
	minCost      = 2 << 10 // the least that a file counts for in an allowance
)

// unread is a file or link whose content the store may lack.
type unread struct {
	in    *visit
	index int
	entry Entry
	named bool // by the focus
	// waiting is set if an earlier scan's allowance left it out, as it is now.
	waiting bool
}

// budget is what a scan may still store.
type budget struct {
	fresh   int64 // of files that are new or changed
	waiting int64
	Capacity
}

// admit charges for a file, or returns why it is left out. required is called only if needed, since it may read git's
// index.
func (b *budget) admit(size int64, waiting bool, required func() bool) Omission {
	cost := max(size, minCost)
	remaining := &b.fresh
	if waiting {
		remaining = &b.waiting
	}
	switch {
	case cost > *remaining && (waiting || !required()):
		return TooMany
	case !b.Fits(size), size > b.Limit && size > smallFile && !required():
		return NoSpace
	}
	*remaining -= cost
	b.Capacity = Capacity{b.Small - size, b.Large - size, b.Limit - size}
	return Kept
}

// readFiles stores the smallest first, so that data files never crowd out source files.
func (s *scan) readFiles(ctx context.Context, visits []*visit, whole bool) {
	var files, admitted []*unread
	for _, v := range visits {
		files = append(files, v.unread...)
	}
	if len(files) == 0 {
		return
	}
	slices.SortStableFunc(files, func(a, b *unread) int { return cmp.Compare(a.entry.size, b.entry.size) })
	left := budget{fresh: s.allowed.Bytes, Capacity: s.Store.Capacity()}
	if whole {
		left.waiting = s.allowed.Bytes - s.totalBytes.Load()
	}
	for _, f := range files {
		required := func() bool { return f.named || s.tracks(f.in, &f.entry) }
		if why := left.admit(f.entry.size, f.waiting, required); why == Kept {
			admitted = append(admitted, f)
		} else if f.entry.Omitted == Kept || f.named {
			f.entry.Omitted = why
		}
	}
	workspace.InParallel(ctx, len(admitted), workspace.MaxWorkers, func(_, i int) {
		f := admitted[i]
		if s.keep(f.in.below(f.entry.name), &f.entry) == nil {
			f.entry.racy = racy(f.entry.stamp, s.began)
		} else {
			f.entry.Omitted = Unreadable // a failure of the store shows when it is flushed
		}
	})
	for _, f := range files {
		f.in.put(f.index, f.entry)
	}
}

// keep stores an entry's content. Its stamp was taken first, so the next scan notices a write during the read.
func (s *Scanner) keep(path string, entry *Entry) error {
	hash, size, err := s.Store.keepAt(s.Root, path, entry.stamp)
	if err == nil {
		entry.hash, entry.size = hash, size
	}
	return err
}

func (s *Store) keepAt(root, path string, known stamp) (Hash, int64, error) {
	if known.kind == link {
		target, err := workspace.Readlink(root, path)
		if err != nil {
			return Hash{}, 0, err
		}
		return s.Keep(strings.NewReader(target))
	}
	if known.size <= MaxChunk { // most files are, and this way is faster
		if content, err := workspace.ReadFile(root, path, MaxChunk); err == nil {
			hash, err := s.keepWhole(content)
			return hash, int64(len(content)), err
		}
	}
	opened, info, err := workspace.Open(root, path)
	if err != nil {
		return Hash{}, 0, err
	}
	defer opened.Close()
	return s.Keep(io.LimitReader(opened, info.Size)) // it may grow without end
}
