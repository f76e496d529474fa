package history

import (
	"bytes"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/atomicfile"
)

// writesDir has a log for each session of the writes that no result has reported yet. Like a note, it is append-only
// and not synced.
const writesDir = "writes-1"

// loggedWrite is the start of a change, a complete one (with Ended), or a path that is left out.
type loggedWrite struct {
	events.FileChange
	Ended bool `json:"ended,omitempty"`
	// Bulky is set for an ignored file that was too large for the ledger.
	Bulky       bool               `json:"bulky,omitempty"`
	LeftOut     string             `json:"left_out,omitempty"`
	LeftOutKind events.LeftOutKind `json:"left_out_kind,omitempty"`
}

type writeLog struct {
	path    string
	file    *os.File
	leftOut map[string]bool
	// hidden has the latest call's patterns: see [Call]. They are saved beside the log, since another process may
	// report its writes. saved is what that file holds.
	hidden, saved []string
}

func (s *site) logPath(session string) string {
	return filepath.Join(s.dir, writesDir, url.PathEscape(session))
}

func (l *writeLog) add(write loggedWrite) error {
	encoded, err := json.Marshal(write)
	if err == nil && l.file == nil {
		err = withParentDir(l.path, func() (err error) {
			l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
			return err
		})
	}
	if err == nil && !slices.Equal(l.hidden, l.saved) {
		err = atomicfile.WriteCache(l.path+patternsSuffix, []byte(strings.Join(l.hidden, "\x00")))
		if err == nil {
			l.saved = l.hidden
		}
	}
	if err == nil {
		_, err = l.file.Write(append([]byte("\n"), encoded...))
	}
	return err
}

const patternsSuffix = ".hidden"

// patterns returns those of the files whose content must stay out of the ledger.
func (l *writeLog) patterns() []string {
	joined, _ := os.ReadFile(l.path + patternsSuffix) // there is no file where nothing is hidden
	return strings.FieldsFunc(string(joined), func(r rune) bool { return r == 0 })
}

func (l *writeLog) leaveOut(name, why string, kind events.LeftOutKind) error {
	if l.leftOut[name] {
		return nil
	}
	if l.leftOut == nil {
		l.leftOut = map[string]bool{}
	}
	l.leftOut[name] = true
	return l.add(loggedWrite{FileChange: events.FileChange{Path: strings.ToValidUTF8(name, "\uFFFD")}, LeftOut: why, LeftOutKind: kind})
}

func (l *writeLog) isEmpty() bool {
	info, err := os.Stat(l.path)
	return err != nil || info.Size() == 0
}

func (l *writeLog) modified() time.Time {
	if info, err := os.Stat(l.path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// clear truncates the file, because another process may have it open.
func (l *writeLog) clear() {
	l.leftOut = nil
	if !l.isEmpty() {
		_ = os.Truncate(l.path, 0) // a change that is reported twice is undone once
	}
}

func (l *writeLog) close() {
	if l.file != nil {
		_ = l.file.Close()
		l.file = nil
	}
}

// readWriteLog returns the writes in the order in which they began.
func readWriteLog(path string) (writes []loggedWrite) {
	content, _ := os.ReadFile(path) // there is none until there is a write
	begun := map[string]int{}
	for encoded := range bytes.Lines(content) {
		var write loggedWrite
		if json.Unmarshal(encoded, &write) != nil {
			continue
		}
		if at, ok := begun[write.Path]; ok && write.Ended {
			writes[at] = write
			delete(begun, write.Path)
			continue
		}
		if !write.Ended && write.LeftOut == "" {
			begun[write.Path] = len(writes)
		}
		writes = append(writes, write)
	}
	return writes
}
