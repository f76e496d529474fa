package sandbox

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/workspace/copypath"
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
		err = errHistory
	case w.OutputOnly: // the draft takes it, and tells of what is kept
	case change.creates():
		err = w.Recorder.Create(change.path)
	case change.action == removing:
		err = w.Recorder.Remove(change.path)
	case change.fails(): // and what the user then saves there is not the command's
	case change.action == renaming:
		err = w.Recorder.Move(change.path, change.to)
	case change.absent && !change.shares():
		err = w.Recorder.Change(change.path)
	default:
		err = w.Recorder.Rewrite(change.path, change.shares())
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

// creates reports whether a call fails if anything is at its path.
func (w write) creates() bool {
	const exclusive = unix.O_CREAT | unix.O_EXCL
	return w.action == creating || w.action == opening && w.flags&exclusive == exclusive
}

// fails reports whether a call needs a path that is not there, or finds one in its way.
func (w write) fails() bool {
	switch {
	case w.action == opening && w.flags&unix.O_CREAT != 0:
		return false
	case w.action == renaming && w.flags&unix.RENAME_NOREPLACE != 0 && exists(w.to): // mv tries this on a folder first
		return true
	}
	return w.path == w.to || w.absent
}

// shares reports whether a call opens a file as a database is: neither emptied nor just added to.
func (w write) shares() bool {
	return w.action == opening && w.flags&(unix.O_TRUNC|unix.O_APPEND|unix.O_EXCL) == 0
}
