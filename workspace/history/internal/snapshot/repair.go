package snapshot

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace"
)

// Repair stores some content again, if a file of the latest snapshot still has it.
func (s *Scanner) Repair(hash Hash) bool {
	healed := false
	s.walkLatest(func(path string, entry *Entry) {
		healed = healed || entry.hash == hash && s.restore(path, entry)
	})
	return healed
}

func (s *Scanner) walkLatest(visit func(path string, entry *Entry)) {
	if s.last == nil {
		s.last, _ = s.Store.Load(s.Latest())
		s.epoch = -1 // so that the next scan checks the cache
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

// Verify checks every object. A damaged one is dropped, and stored again if the workspace still has it. It returns how
// many were repaired; the others are among [Store.Losses].
func (s *Scanner) Verify(ctx context.Context) (healed int, _ error) {
	if err := s.Store.Flush(); err != nil {
		return 0, err
	}
	locations := s.Store.index.locations
	all := slices.SortedFunc(maps.Keys(locations), func(a, b Hash) int { return cmp.Compare(locations[a].position, locations[b].position) })
	for _, hash := range all {
		if _, _, err := s.Store.read(hash); err != nil && !errors.Is(err, ErrDamaged) && !errors.Is(err, errMasked) || ctx.Err() != nil {
			return 0, cmp.Or(ctx.Err(), err)
		}
	}
	lost := s.Store.Losses().Objects
	if lost > 0 {
		s.walkLatest(func(path string, entry *Entry) {
			if !s.Store.hasAll(entry.hash) {
				s.restore(path, entry)
			}
		})
	}
	return lost - s.Store.Losses().Objects, s.Store.Flush()
}

// lossesFile records what the store has lost, other than by a sweep. A line is one object's hash, or why all were lost.
const lossesFile = "lost"

// Losses is what damage has taken from a store.
type Losses struct {
	Objects int      // that have not been stored again
	Emptied []string // why the store had to be reset
	// File is the record of them. It stays until the user deletes it.
	File string
}

// Any reports whether something was lost.
func (l Losses) Any() bool { return l.Objects > 0 || len(l.Emptied) > 0 }

// Losses returns all losses since the store was made.
func (s *Store) Losses() Losses {
	losses := Losses{File: filepath.Join(s.Dir, lossesFile)}
	noted, _ := os.ReadFile(losses.File) // most stores have none
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(noted)))) {
		line = strings.TrimSpace(line)
		if hash := ParseHash(line); hash == (Hash{}) {
			losses.Emptied = append(losses.Emptied, line)
		} else if !s.has(hash) {
			losses.Objects++
		}
	}
	return losses
}

// noteLoss ignores write errors, since the store must open on a full disk too.
func (s *Store) noteLoss(lines ...string) {
	if len(lines) == 0 {
		return
	}
	if file, err := os.OpenFile(filepath.Join(s.Dir, lossesFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = file.WriteString(strings.Join(lines, "\n") + "\n")
		_ = file.Close()
	}
}

// hadObjects reports whether a folder has an index or a pack that is not empty.
func hadObjects(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && (entry.Name() == indexFile && info.Size() > int64(headerSize) ||
			strings.HasPrefix(entry.Name(), packPrefix) && info.Size() > 0)
	})
}
