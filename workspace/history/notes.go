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

// A call has a note from its start until its result is recorded: first in
// runningDir, then in endedDir. A note is lines of JSON that are only ever
// appended, and is not synced: it has to outlast the process.
const (
	runningDir = "running-1"
	endedDir   = "ended-1"
)

// callNote is a line of a note, and also the sum of its lines.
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
	// Other names another call, which has begun or, with Changes, has ended. Changes
	// that took no time, as an undo's, have none.
	Other   string              `json:"other,omitempty"`
	Changes []events.FileChange `json:"changes,omitempty"`
	Found   *events.FileHistory `json:"found,omitempty"` // without its bodies

	others []stretch
}

func (n callNote) inside() []string { return slices.DeleteFunc(slices.Clone(n.Writes), filepath.IsAbs) }

// isKnown reports whether the call's changes can be told from others'.
func (n callNote) isKnown() bool { return n.Exact || n.Recorded }

func noteName(call protocol.CallRef) string { return url.PathEscape(call.Session + "." + call.Call) }

func (s *site) notePath(stage string, call protocol.CallRef) string {
	return filepath.Join(s.dir, stage, noteName(call))
}

// making does an act again once it has made the folder that path needs.
func making(path string, act func() error) error {
	err := act()
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(filepath.Dir(path), 0o700) == nil {
		err = act()
	}
	return err
}

// appendLine starts with a line end, which closes any line that a crash tore.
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
	note.Git, note.GitBefore = gitmove.MarkOf(r), s.pickGit(r)
	s.dropNote(call) // of an attempt that changed nothing
	s.tellRunning(callNote{Other: noteName(call)})
	path := s.notePath(runningDir, call)
	return making(path, func() error { return appendLine(path, os.O_CREATE, note) })
}

// A command ends with Kamaji, so what changes long after a note's last beat is not its doing.
const (
	beat      = time.Second
	afterlife = 5 * beat
)

func (s *site) keepAlive(call protocol.CallRef, ended <-chan struct{}) {
	for {
		select {
		case <-ended:
			return
		case <-time.After(beat):
			_ = appendLine(s.notePath(runningDir, call), 0, callNote{Alive: time.Now()})
		}
	}
}

// noteFound may fail unnoticed: a resume would then look at the files again.
func (s *site) noteFound(call protocol.CallRef, found events.FileHistory) {
	running, ended := s.notePath(runningDir, call), s.notePath(endedDir, call)
	_ = appendLine(running, 0, callNote{Found: &found})
	_ = making(ended, func() error { return os.Rename(running, ended) })
}

// announce tells the calls that are running that these changes are not theirs.
func (s *site) announce(by string, changes []events.FileChange) {
	if len(changes) > 0 {
		s.tellRunning(callNote{Other: by, Changes: changes})
	}
}

func (s *site) tellRunning(line callNote) {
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
			note.others = append(note.others, stretch{number, number, line.Changes})
		default:
			note.others = append(note.others, stretch{began[line.Other], number, line.Changes})
		}
	}
	return note, err
}

func (s *site) dropNote(call protocol.CallRef) {
	for _, stage := range [...]string{endedDir, runningDir} {
		_ = os.Remove(s.notePath(stage, call))
	}
}
