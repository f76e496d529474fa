package snapshot

import (
	"cmp"
	"errors"
	"math"

	"golang.org/x/sys/unix"
)

// ErrNoRoom reports a write that would leave the disk too little for the ledger and
// for the user's own work.
var ErrNoRoom = errors.New("the disk is nearly full; free some room, for example with `kamaji sessions prune`")

// smallFile is the size up to which any file is taken for source.
const smallFile = 256 << 10

// Room is how many more bytes a store takes. Each may be negative.
type Room struct {
	Small int64 // of small files, by the disk
	Large int64 // of others, which must leave room for those
	Limit int64 // of large files that are neither tracked nor named
}

// Fits reports whether the disk has room for a file.
func (r Room) Fits(size int64) bool { return size <= r.Large || size <= min(r.Small, smallFile) }

func (r Room) less(size int64) Room { return Room{r.Small - size, r.Large - size, r.Limit - size} }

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

// reserve is what no file's content may take of a disk. Folders, and what an undo
// needs, may take half of it.
func (d disk) reserve() int64 { return min(64<<20, d.size/3) }

func (d disk) room(used, limit int64) Room {
	return Room{Small: d.free - d.reserve(), Large: d.free - max(d.reserve(), min(1<<30, d.size/20)), Limit: cmp.Or(limit, math.MaxInt64) - used}
}

// Room tells what the disk and the store's limit leave.
func (s *Store) Room() Room { return diskOf(s.Dir).room(s.Size(), s.Limit) }

// Size returns how many bytes the store takes.
func (s *Store) Size() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index == nil {
		return 0
	}
	return s.packs.size() + s.index.size
}

// grant looks at the disk again at least this often, since others fill it too.
const grantSize = 4 << 20

func (s *Store) grant(size int64) error {
	if size > s.granted {
		d := diskOf(s.Dir)
		s.granted = min(d.free-d.reserve()/2, size+grantSize)
		if size > s.granted {
			return ErrNoRoom
		}
	}
	s.granted -= size
	return nil
}
