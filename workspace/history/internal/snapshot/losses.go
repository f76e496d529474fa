package snapshot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A store goes on without what it has lost, and notes that in this file: a line has the
// hash of one object, or the cause of losing all of them. A sweep is no loss.
const lossesFile = "lost"

// Losses is what damage has taken from a store.
type Losses struct {
	Objects int      // that have not been stored again
	Emptied []string // why the store had to start anew
	// File holds the note of them, which stays until the user deletes it.
	File string
}

// Any reports whether something was lost.
func (l Losses) Any() bool { return l.Objects > 0 || len(l.Emptied) > 0 }

// Losses returns all since the store was made.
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

// noteLoss gives up on a full disk, where the store must still open.
func (s *Store) noteLoss(lines ...string) {
	if len(lines) == 0 {
		return
	}
	if file, err := os.OpenFile(filepath.Join(s.Dir, lossesFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_, _ = file.WriteString(strings.Join(lines, "\n") + "\n")
		_ = file.Close()
	}
}

// hasRemains reports whether a folder holds a part of a store that once had objects.
func hasRemains(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		info, err := entry.Info()
		return err == nil && (entry.Name() == indexFile && info.Size() > int64(headerSize) || strings.HasPrefix(entry.Name(), packPrefix) && info.Size() > 0)
	})
}
