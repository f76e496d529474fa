package snapshot

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/kamaji/kamaji/workspace"
)

// Heal stores some content again, if a file of the latest snapshot still has it.
func (s *Scanner) Heal(hash Hash) bool {
	healed := false
	s.walkLatest(func(path string, entry *Entry) {
		healed = healed || entry.hash == hash && s.restore(path, entry)
	})
	return healed
}

func (s *Scanner) walkLatest(visit func(path string, entry *Entry)) {
	if s.last == nil {
		s.last = s.loadHead()
		s.epoch = -1 // nothing has been checked
	}
	if s.last != nil {
		s.last.Walk(func(path string, entry *Entry) {
			if entry.hasContent() && entry.kind != folder {
				visit(path, entry)
			}
		})
	}
}

// restore stores nothing of a file that has changed since its entry was made.
func (s *Scanner) restore(path string, entry *Entry) bool {
	if entry.kind == file {
		if now, err := workspace.Hash(s.Root, path); err != nil || now != entry.hash.String() {
			return false
		}
	}
	s.Store.drop(entry.hash) // it may be there with a mask
	again := *entry
	return s.keep(path, &again) == nil && again.hash == entry.hash
}

// Verify checks every object. A damaged one is dropped, and stored again if it can be. It
// returns how many were; the others are among [Store.Losses].
func (s *Scanner) Verify(ctx context.Context) (healed int, _ error) {
	if err := s.Store.Flush(); err != nil {
		return 0, err
	}
	places := s.Store.index.places
	all := slices.SortedFunc(maps.Keys(places), func(a, b Hash) int { return cmp.Compare(places[a].position, places[b].position) })
	for _, hash := range all {
		if _, _, err := s.Store.read(hash); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, errMasked) || ctx.Err() != nil {
			return 0, cmp.Or(ctx.Err(), err)
		}
	}
	lost := s.Store.Losses().Objects
	if lost > 0 {
		s.walkLatest(func(path string, entry *Entry) {
			if !s.Store.holdsAll(entry.hash) {
				s.restore(path, entry)
			}
		})
	}
	return lost - s.Store.Losses().Objects, s.Store.Flush()
}
