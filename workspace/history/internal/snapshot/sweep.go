package snapshot

import (
	"cmp"
	"errors"
	"maps"
	"slices"
)

// Marks are the objects that a sweep is to keep.
type Marks struct {
	store *Store
	kept  map[Hash]bool
	// opened holds the folder chunks that were read. It is separate from kept, since a file may have the same bytes as
	// one.
	opened map[Hash]bool
	Size   int64 // in bytes
}

// NewMarks returns an empty set of marks.
func (s *Store) NewMarks() *Marks {
	return &Marks{store: s, kept: map[Hash]bool{}, opened: map[Hash]bool{}}
}

// AddContent marks the files with these hashes.
func (m *Marks) AddContent(hashes ...string) {
	for _, hash := range hashes {
		m.content(ParseHash(hash))
	}
}

// Add marks what is left of these snapshots.
func (m *Marks) Add(snapshots ...string) {
	for _, id := range snapshots {
		m.folder(ParseHash(id))
	}
}

// object marks an object, and reports whether it is stored and was not yet marked.
func (m *Marks) object(hash Hash) bool {
	if m.kept[hash] || !m.store.has(hash) {
		return false
	}
	m.kept[hash] = true
	m.Size += int64(m.store.index.locations[hash].size) + recordSize
	return true
}

func (m *Marks) folder(hash Hash) {
	m.object(hash)
	entries, _ := m.store.readFolder(hash, func(chunk Hash) bool {
		first := !m.opened[chunk]
		m.opened[chunk] = true
		m.object(chunk)
		return first
	})
	for _, entry := range entries {
		switch {
		case !entry.hasContent():
		case entry.kind == folder:
			m.folder(entry.hash)
		case entry.size <= MaxChunk:
			m.object(entry.hash)
		default:
			m.content(entry.hash)
		}
	}
}

func (m *Marks) content(hash Hash) {
	if m.object(hash) {
		parts, _ := m.store.partsOf(hash)
		for _, part := range parts {
			m.content(part)
		}
	}
}

// Sweep erases every unmarked object. It needs almost no free space, and loses no marked object if it is interrupted.
func (s *Store) Sweep(marks *Marks) error {
	if s.index == nil {
		return ErrMissing
	}
	s.drop(Hash{}) // records the sweep, and makes other processes reopen the store and see the new pack
	if err := s.Flush(); err != nil {
		return err
	}
	maps.DeleteFunc(s.index.locations, func(hash Hash, _ location) bool { return !marks.kept[hash] })
	err := s.packs.startNext()
	for err == nil && len(s.packs.all) > 1 {
		err = s.drain(s.packs.all[0])
	}
	if err == nil {
		err = writeIndex(s.Dir, s.index.pack, s.index.locations)
	}
	return errors.Join(err, s.open())
}

// drain moves the first pack's objects to the last, and erases it. It works from the end, and truncates after each
// batch.
func (s *Store) drain(from *pack) error {
	locations := s.index.locations
	stored := slices.DeleteFunc(slices.Collect(maps.Keys(locations)), func(hash Hash) bool { return locations[hash].pack() != from.number })
	slices.SortFunc(stored, func(a, b Hash) int { return cmp.Compare(locations[a].position, locations[b].position) })
	for len(stored) > 0 {
		start := len(stored) - 1
		last := locations[stored[start]]
		end := last.offset() + int64(last.size)
		if err := from.file.Truncate(end); err != nil {
			return err
		}
		for batch := min(diskOf(s.Dir).free/4, 64<<20); start > 0 && end-locations[stored[start-1]].offset() < batch; {
			start--
		}
		if err := s.move(stored[start:]); err != nil {
			return err
		}
		stored = stored[:start]
	}
	s.packs.all = s.packs.all[1:]
	return errors.Join(erase(from.file.Name()), from.file.Close())
}

func (s *Store) move(hashes []Hash) error {
	for _, hash := range hashes {
		object, err := s.get(hash)
		if err != nil {
			s.index.remove(hash)
			continue
		}
		var at location
		at, s.failure = s.packs.add(object)
		if s.failure != nil {
			break
		}
		s.index.add(hash, at)
	}
	return s.Sync()
}
