package snapshot

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Pick takes a snapshot of single files from anywhere, by the names that they are to have
// in it. Those that do not exist are left out. It reads only what changed since the last.
func (s *Scanner) Pick(paths map[string]string) (*Tree, error) {
	began, tree, changed := time.Now().UnixNano(), &Tree{root: Entry{stamp: stamp{kind: folder}}}, false
	if s.picked == nil || s.pickedEpoch != s.Store.epoch {
		s.picked = &Tree{}
	}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		now, err := s.stat(unix.AT_FDCWD, paths[name])
		if err != nil || now.kind != file {
			continue
		}
		entry := Entry{name: name, stamp: now, racy: racy(now, began)}
		if old := s.picked.root.child(name); old != nil && old.stamp == now && !old.racy {
			entry.hash = old.hash
		} else if changed = true; !s.Store.Room().Fits(now.size) {
			return nil, ErrNoRoom
		} else if entry.hash, entry.size, err = s.Store.keepAt(filepath.Dir(paths[name]), filepath.Base(paths[name]), now); err != nil {
			return nil, err
		}
		tree.root.entries = append(tree.root.entries, entry)
	}
	tree.root.hash = s.picked.root.hash
	if changed || len(tree.root.entries) != len(s.picked.root.entries) {
		tree.root.hash = s.Store.putFolder(tree.root.entries)
	}
	s.picked, s.pickedEpoch = tree, s.Store.epoch
	return tree, s.Store.Flush()
}
