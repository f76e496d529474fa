package history

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/history/internal/gitmove"
	"github.com/kamaji/kamaji/workspace/worktree"
)

// A call has a note from its start until its result is committed: first in runningDir, then in endedDir. A note is
// append-only lines of JSON. It is not synced, since it only has to outlive the process.
const (
	runningDir = "running-1"
	endedDir   = "ended-1"
)

// callNote is one line of a note, or all of its lines combined.
type callNote struct {
	Before string `json:"before,omitempty"` // the snapshot
	// GitBefore is the snapshot of the repository's state, and Git its mark.
	GitBefore string       `json:"git_before,omitempty"`
	Git       gitmove.Mark `json:"git,omitzero"`
	Writes    []string     `json:"writes,omitempty"`
	Exact     bool         `json:"exact,omitempty"`
	Recorded  bool         `json:"recorded,omitempty"`
	Hidden    []string     `json:"hidden,omitempty"`
	// Alive is the last time that the call was known to run.
	Alive time.Time `json:"alive,omitzero"`
	// Other names another call that has begun or, with Changes, has ended. It is empty for an undo's or a merge's
	// changes.
	Other   string              `json:"other,omitempty"`
	Changes []events.FileChange `json:"changes,omitempty"`
	Found   *events.FileHistory `json:"found,omitempty"` // without its bodies

	others []otherRun
}

func (n callNote) inside() []string { return slices.DeleteFunc(slices.Clone(n.Writes), filepath.IsAbs) }

// isKnown reports whether the call's changes can be told apart from others'.
func (n callNote) isKnown() bool { return n.Exact || n.Recorded }

func noteName(call protocol.CallRef) string { return url.PathEscape(call.Session + "." + call.Call) }

func (s *site) notePath(stage string, call protocol.CallRef) string {
	return filepath.Join(s.dir, stage, noteName(call))
}

// withParentDir retries create after making the parent folder of path, if that is missing.
func withParentDir(path string, create func() error) error {
	err := create()
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		err = create()
	}
	return err
}

// appendLine writes a newline first, which ends any line that a crash cut short.
func appendLine(path string, flags int, line callNote) error {
	encoded, err := json.Marshal(line)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|flags, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append([]byte("\n"), encoded...))
	return errors.Join(err, file.Close())
}

func (s *site) noteBegun(call protocol.CallRef, note callNote) error {
	r := worktree.Find(s.Root)
	note.Git = gitmove.MarkOf(r)
	note.GitBefore = s.snapshotGit(r)
	s.dropNote(call) // of an attempt that changed nothing
	s.notifyRunning(callNote{Other: noteName(call)})
	path := s.notePath(runningDir, call)
	return withParentDir(path, func() error { return appendLine(path, os.O_CREATE, note) })
}

// A command ends with Kamaji, so a change long after the note's last heartbeat is not the command's.
const (
	heartbeat      = time.Second
	heartbeatGrace = 5 * heartbeat
)

func (s *site) keepAlive(call protocol.CallRef, ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-time.After(heartbeat):
			_ = appendLine(s.notePath(runningDir, call), 0, callNote{Alive: time.Now()})
		}
	}
}

// noteFound ignores failures: a resume would then scan the files again.
func (s *site) noteFound(call protocol.CallRef, found events.FileHistory) {
	running, ended := s.notePath(runningDir, call), s.notePath(endedDir, call)
	_ = appendLine(running, 0, callNote{Found: &found})
	_ = withParentDir(ended, func() error { return os.Rename(running, ended) })
}

// announce tells the calls that are running that these changes are not theirs.
func (s *site) announce(by string, changes []events.FileChange) {
	if len(changes) > 0 {
		s.notifyRunning(callNote{Other: by, Changes: changes})
	}
}

func (s *site) notifyRunning(line callNote) {
	for _, name := range names(filepath.Join(s.dir, runningDir)) {
		_ = appendLine(filepath.Join(s.dir, runningDir, name), 0, line)
	}
}

func (s *site) noted(call protocol.CallRef) bool {
	return exists(s.notePath(runningDir, call)) || exists(s.notePath(endedDir, call))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (s *site) readNote(call protocol.CallRef) (callNote, error) {
	note, err := readNoteAt(s.notePath(runningDir, call))
	if errors.Is(err, fs.ErrNotExist) {
		return readNoteAt(s.notePath(endedDir, call))
	}
	return note, err
}

func readNoteAt(path string) (note callNote, _ error) {
	content, err := os.ReadFile(path)
	number, began := 0, map[string]int{}
	for encoded := range bytes.Lines(content) {
		var line callNote
		number++
		switch {
		case json.Unmarshal(encoded, &line) != nil:
		case line.Before != "":
			note = line
		case line.Found != nil:
			note.Found = line.Found
		case !line.Alive.IsZero():
			note.Alive = line.Alive
		case line.Changes == nil:
			began[line.Other] = number
		case line.Other == "":
			note.others = append(note.others, otherRun{number, number, line.Changes})
		default:
			note.others = append(note.others, otherRun{began[line.Other], number, line.Changes})
		}
	}
	return note, err
}

func (s *site) dropNote(call protocol.CallRef) {
	for _, stage := range [...]string{endedDir, runningDir} {
		_ = os.Remove(s.notePath(stage, call))
	}
}

// Of overlapping calls, the first to end is credited with all changes until then. So a call's own changes are those
// made outside the runs of the calls that ended before it.

// otherRun is another writer's whole run, as a running call's note has it.
type otherRun struct {
	// began and ended are lines of the call's note. began is zero if the other was first.
	began, ended int
	changes      []events.FileChange // from the one moment to the other
}

// span is the part of one or several overlapping runs that concerns one path.
type span struct {
	began, ended  int
	before, after events.FileState
}

// spansByPath takes the runs in the order in which they ended.
func spansByPath(others []otherRun) map[string][]span {
	all := map[string][]span{}
	for _, other := range others {
		for _, change := range other.changes {
			spans, next := all[change.Path], span{other.began, other.ended, change.Before, change.After}
			for ; len(spans) > 0 && spans[len(spans)-1].ended > next.began; spans = spans[:len(spans)-1] {
				if last := spans[len(spans)-1]; last.began < next.began {
					next.began, next.before = last.began, last.before
				}
			}
			all[change.Path] = append(spans, next)
		}
	}
	return all
}

// without removes the changes that others were credited with. A file that they changed too may keep several changes,
// or none.
func without(changes []events.FileChange, others []otherRun) []events.FileChange {
	if len(others) == 0 {
		return changes
	}
	theirs := spansByPath(others)
	var own []events.FileChange
	for _, change := range changes {
		for _, other := range theirs[change.Path] {
			if other.began > 0 && other.before != change.Before {
				own = append(own, events.FileChange{Path: change.Path, Before: change.Before, After: other.before})
			}
			change.Before = other.after
		}
		if change.Before != change.After {
			own = append(own, change)
		}
	}
	return own
}

// ofSameFiles keeps the changes to the files that given has.
func ofSameFiles(changes, given []events.FileChange) []events.FileChange {
	own := byPath(given)
	return slices.DeleteFunc(slices.Clone(changes), func(change events.FileChange) bool { return own[change.Path] == nil })
}
