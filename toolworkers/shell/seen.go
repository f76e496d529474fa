package shell

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// One command marks at most this many files as read, of this many bytes in all.
const (
	maxSeenFiles = 64
	maxSeenBytes = 16 << 20
)

// reading finds out which files of the workspace a command shows to the model.
type reading struct {
	call      *tool.Call
	printouts []printout
	contents  map[string][]byte // by resolved path
	bytes     int64
}

// beginReading precedes the command. A file is read as near as can be to when it is
// printed, so that a change during a long command does not pass for seen.
func beginReading(call *tool.Call, command string, folder workdir) *reading {
	r := &reading{call: call, contents: map[string][]byte{}}
	if !call.Scripted {
		r.printouts = printouts(command, folder)
	}
	r.load(true)
	return r
}

func (r *reading) load(early bool) {
	for _, printed := range r.printouts {
		if printed.early != early {
			continue
		}
		names := []string{printed.path}
		if printed.glob && filepath.IsAbs(printed.path) {
			names, _ = filepath.Glob(printed.path) // a bad pattern matches nothing
		} else if printed.glob {
			names, _ = filepath.Glob(filepath.Join(pathglob.Quote(r.call.Workspace), printed.path))
		}
		for _, name := range names {
			r.loadFile(name)
		}
	}
}

func (r *reading) loadFile(name string) {
	resolved, err := workspace.Resolve(r.call.Workspace, name)
	if err != nil || filepath.IsAbs(resolved) || len(r.contents) >= maxSeenFiles {
		return
	}
	file, info, err := workspace.Open(r.call.Workspace, resolved)
	if err != nil {
		return
	}
	defer file.Close()
	if r.bytes+info.Size > maxSeenBytes {
		return
	}
	if content, err := io.ReadAll(io.LimitReader(file, maxSeenBytes)); err == nil {
		r.contents[resolved], r.bytes = content, r.bytes+info.Size
	}
}

// seen returns the hashes of the files of which the model gets every line. The others
// were printed in part, on a branch that did not run, hidden by the sandbox, or clipped.
func (r *reading) seen(output string) (hashes map[string]string) {
	r.load(false)
	if len(r.contents) == 0 {
		return nil
	}
	output = text.Clip(r.call.Secrets.Mask(output), r.call.OutputLimit)
	hashes = map[string]string{}
	for path, content := range r.contents {
		var cleaner text.Cleaner
		if showsAll(output, r.call.Secrets.Mask(cleaner.Clean(content)+cleaner.Flush())) {
			hashes[path] = events.ContentHash(content)
		}
	}
	return hashes
}

// showsAll reports whether the output has a file's lines in order. Line numbers and
// other output may come between them.
func showsAll(output, content string) bool {
	for line := range strings.Lines(content) {
		var found bool
		if _, output, found = strings.Cut(output, strings.TrimSpace(line)); !found {
			return false
		}
	}
	return true
}
