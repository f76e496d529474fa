package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/internal/copypath"
)

// writes hears of each write of one command before it is made.
type writes struct {
	site
	// repositories are the git folders that were there before the command.
	repositories []string
	copied       copypath.Mapping
	ended        chan struct{}

	mu       sync.Mutex
	refusals []string
}

func (s site) watchWrites(protected found, copied copypath.Mapping) *writes {
	w := &writes{site: s, copied: copied}
	if s.Common != "" {
		w.repositories = append(w.repositories, s.Common)
	}
	for _, path := range protected.unwritable {
		if folder, isConfig := strings.CutSuffix(path, "/.git/config"); isConfig && exists(path) {
			w.repositories = append(w.repositories, folder+"/.git")
		}
	}
	return w
}

// serve takes over a listener, and keeps the recorder until the command's last process has ended.
func (w *writes) serve(listener int) {
	release := w.Recorder.Retain()
	w.ended = make(chan struct{})
	go func() {
		defer close(w.ended)
		defer release()
		listen(listener, w.allows)
	}()
}

func (w *writes) allows(change write) bool {
	change.path, change.to = w.copied.InCopy(change.path), w.copied.InCopy(change.to)
	var err error
	switch {
	case w.losesHistory(change):
		err = errors.New("only git may remove or overwrite a repository's history")
	case w.OutputOnly: // the draft takes it, and tells of what is kept
	case change.action == renaming:
		err = w.Recorder.Move(change.path, change.to)
	case change.action == removing, change.action == creating && !exists(change.path):
		err = w.Recorder.Change(change.path)
	case change.action != creating:
		err = w.Recorder.Rewrite(change.path)
	}
	if err != nil {
		w.refuse(change.path, err)
	}
	return err == nil
}

func (w *writes) refuse(path string, why error) {
	const maxRefusals = 3
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.refusals) < maxRefusals && !slices.ContainsFunc(w.refusals, func(said string) bool { return strings.HasSuffix(said, why.Error()) }) {
		w.refusals = append(w.refusals, fmt.Sprintf("%s was left as it is, since that could not be undone: %v", w.name(path), why))
	}
}

// refused is asked when the command's first process has ended. If that was its last, the
// recorder is released in a moment, and is then spared any doubt about what goes on.
func (w *writes) refused() []string {
	select {
	case <-w.ended:
	case <-time.After(5 * time.Millisecond):
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.refusals)
}

// losesHistory lets other programs do as git does: add to a log, and put a lock in its file's place.
func (w *writes) losesHistory(change write) bool {
	switch {
	case change.action == creating, change.action == changingMode, change.action == opening && change.flags&(unix.O_APPEND|unix.O_TRUNC) == unix.O_APPEND:
		return false
	case change.action == renaming && isTransient(change.path):
		return false
	}
	return (w.holdsHistory(change.path) || change.to != "" && w.holdsHistory(change.to)) && !keepsHistory(change.process)
}

var historyNames = strings.Fields("HEAD index objects refs packed-refs reftable logs shallow modules worktrees lfs")

func (w *writes) holdsHistory(path string) bool {
	return slices.ContainsFunc(w.repositories, func(folder string) bool {
		inside, found := strings.CutPrefix(path, folder+"/")
		first, _, _ := strings.Cut(inside, "/")
		return found && slices.Contains(historyNames, first) && !isTransient(path) && exists(path)
	})
}

func isTransient(path string) bool {
	name := filepath.Base(path)
	return strings.HasSuffix(name, ".lock") || strings.HasPrefix(strings.TrimPrefix(name, "."), "tmp_")
}

// keepsHistory reports whether a process is git, other than git clean, to which a nested repository is just files.
func keepsHistory(process int) bool {
	folder := "/proc/" + strconv.Itoa(process)
	program, _ := os.Readlink(folder + "/exe")
	arguments, _ := os.ReadFile(folder + "/cmdline")
	return strings.HasPrefix(filepath.Base(program)+"-", "git-") && !strings.Contains(string(arguments), "\x00clean\x00-")
}
