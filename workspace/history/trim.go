package history

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"github.com/kamaji/kamaji/internal/atomicfile"
)

// trimmedFile holds the size of a store after it was last trimmed.
const trimmedFile = "trimmed"

// needsTrim leaves a quarter of the limit for the next call. A store that could not be
// made smaller is not tried again until it has grown.
func needsTrim(size, trimmed, limit int64) bool {
	return limit > 0 && size > limit/4*3 && size > trimmed+limit/8
}

// trim drops the oldest snapshots of a store that nears its limit, down to half of
// that. A failure only leaves less room.
func (s *site) trim(ctx context.Context) {
	// A copy may belong to a replay, whose ledger does not tell what the store is used for.
	if s.dir != s.Store.Dir || !needsTrim(s.Store.Size(), 0, s.Store.Limit) {
		return
	}
	file := filepath.Join(s.dir, trimmedFile)
	noted, _ := os.ReadFile(file)
	if trimmed, _ := strconv.ParseInt(string(noted), 10, 64); !needsTrim(s.Store.Size(), trimmed, s.Store.Limit) {
		return
	}
	needed, _ := s.snapshotsOfNotes(s.key, nil) // it fails only to remove notes
	recorded, err := s.snapshotsInUse(ctx, s.key, nil)
	if err != nil {
		return
	}
	marks := s.Store.NewMarks()
	marks.Add(s.Scanner.Latest())
	needed.mark(marks)
	for i := 0; i < len(recorded) && (i == 0 || marks.Size < s.Store.Limit/2); i++ {
		recorded[i].mark(marks)
	}
	if s.Store.Sweep(marks) == nil {
		_ = atomicfile.WriteCache(file, strconv.AppendInt(nil, s.Store.Size(), 10))
	}
}
