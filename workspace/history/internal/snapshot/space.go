package snapshot

import (
	"cmp"
	"errors"
	"math"

	"golang.org/x/sys/unix"
)

// ErrDiskFull reports a write that would leave too little disk space for the ledger and the user's own work.
var ErrDiskFull = errors.New("the disk is nearly full; free some space, for example with `kamaji sessions prune`")

// smallFile is the size up to which any file is assumed to be source code.
const smallFile = 256 << 10

// Capacity is how many more bytes a store accepts. Each may be negative.
type Capacity struct {
	Small int64 // of small files, limited by the disk
	Large int64 // of others, which must leave space for small ones
	Limit int64 // of large files that are neither tracked nor named
}

// Fits reports whether the disk has space for a file.
func (r Capacity) Fits(size int64) bool { return size <= r.Large || size <= min(r.Small, smallFile) }

// disk is the size of a file system, and how much of it is free.
type disk struct{ size, free int64 }

func diskOf(dir string) disk {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil || stat.Blocks == 0 { // some report no size at all
		return disk{math.MaxInt64, math.MaxInt64}
	}
	bytes := func(blocks uint64) int64 { return int64(min(blocks, math.MaxInt64>>24) * uint64(stat.Bsize)) }
	return disk{bytes(stat.Blocks), bytes(stat.Bavail)}
}

// reserve is the space that file content may not use. Folders, and what an undo needs, may use half of it.
func (d disk) reserve() int64 { return min(64<<20, d.size/3) }

// Capacity returns what the disk and the store's limit leave.
func (s *Store) Capacity() Capacity {
	d := diskOf(s.Dir)
	return Capacity{
		Small: d.free - d.reserve(),
		Large: d.free - max(d.reserve(), min(1<<30, d.size/20)),
		Limit: cmp.Or(s.Limit, math.MaxInt64) - s.Size(),
	}
}

// Size returns how many bytes the store takes.
func (s *Store) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return 0
	}
	return s.packs.size() + s.index.size
}

// grantSize is how much is written between checks of free space, since other programs fill the disk too.
const grantSize = 4 << 20

func (s *Store) grant(size int64) error {
	if size > s.granted {
		d := diskOf(s.Dir)
		s.granted = min(d.free-d.reserve()/2, size+grantSize)
		if size > s.granted {
			return ErrDiskFull
		}
	}
	s.granted -= size
	return nil
}
