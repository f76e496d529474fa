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
	// opened holds the parts of folders that have been gone through. They are told
	// apart from kept, because a file may have the very content of one.
	opened map[Hash]bool
	Size   int64 // in bytes
}

// NewMarks marks nothing.
func (s *Store) NewMarks() *Marks {
	return &Marks{store: s, kept: map[Hash]bool{}, opened: map[Hash]bool{}}
}

// Add marks what is left of these snapshots.
func (m *Marks) Add(snapshots ...string) {
	for _, id := range snapshots {
		m.folder(ParseHash(id))
	}
}

// object reports whether it is held, and was not yet marked.
func (m *Marks) object(hash Hash) bool {
	if m.kept[hash] || !m.store.has(hash) {
		return false
	}
	m.kept[hash] = true
	m.Size += int64(m.store.index.places[hash].size) + recordSize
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

// Sweep erases every object that is not marked. It needs next to no free room, and
// loses nothing that is marked if it is cut short.
func (s *Store) Sweep(marks *Marks) error {
	if s.index == nil {
		return ErrMissing
	}
	s.drop(Hash{}) // it marks the sweep, and has other processes open the store again and see the new pack
	if err := s.Flush(); err != nil {
		return err
	}
	maps.DeleteFunc(s.index.places, func(hash Hash, _ place) bool { return !marks.kept[hash] })
	err := s.packs.startNext()
	for err == nil && len(s.packs.all) > 1 {
		err = s.drain(s.packs.all[0])
	}
	if err == nil {
		err = writeIndex(s.Dir, s.index.pack, s.index.places)
	}
	return errors.Join(err, s.open())
}

// drain moves what the first pack holds to the last, and erases it. It goes from the
// end, a batch at a time, and cuts the pack short after each.
func (s *Store) drain(from *pack) error {
	places := s.index.places
	held := slices.DeleteFunc(slices.Collect(maps.Keys(places)), func(hash Hash) bool { return places[hash].pack() != from.number })
	slices.SortFunc(held, func(a, b Hash) int { return cmp.Compare(places[a].position, places[b].position) })
	for len(held) > 0 {
		start, last := len(held)-1, places[held[len(held)-1]]
		end := last.offset() + int64(last.size)
		if err := from.file.Truncate(end); err != nil {
			return err
		}
		for batch := min(diskOf(s.Dir).free/4, 64<<20); start > 0 && end-places[held[start-1]].offset() < batch; {
			start--
		}
		if err := s.move(held[start:]); err != nil {
			return err
		}
		held = held[:start]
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
		var at place
		at, s.failure = s.packs.add(object)
		if s.failure != nil {
			break
		}
		s.index.add(hash, at)
	}
	return s.Sync()
}
