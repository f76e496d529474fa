package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/workspace/copypath"
)

// writeMonitor is notified of each write of one command before it is made.
type writeMonitor struct {
	policy
	// repositories are the git folders that were there before the command.
	repositories []string
	copied       copypath.Mapping
	ended        chan struct{}

	mu       sync.Mutex
	refusals []string
}

func (s policy) watchWrites(protected found, copied copypath.Mapping) *writeMonitor {
	w := &writeMonitor{policy: s, copied: copied}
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

// serve takes ownership of a listener, and retains the recorder until the command's last process has ended.
func (w *writeMonitor) serve(listener int) {
	release := w.Recorder.Retain()
	w.ended = make(chan struct{})
	go func() {
		defer close(w.ended)
		defer release()
		listen(listener, w.allows)
	}()
}

func (w *writeMonitor) allows(change write) bool {
	change.path, change.to = w.copied.InCopy(change.path), w.copied.InCopy(change.to)
	var err error
	switch {
	case w.losesHistory(change):
		err = errHistory
	case w.OutputOnly: // the overlay receives it, and records what is kept
	case change.creates():
		err = w.Recorder.Create(change.path)
	case change.action == removing:
		err = w.Recorder.Remove(change.path)
	case change.fails(): // not recorded, or what the user then saves there would count as the command's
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

func (w *writeMonitor) refuse(path string, why error) {
	const maxRefusals = 3
	w.mu.Lock()
	defer w.mu.Unlock()
	repeated := slices.ContainsFunc(w.refusals, func(earlier string) bool { return strings.HasSuffix(earlier, why.Error()) })
	if len(w.refusals) < maxRefusals && !repeated {
		w.refusals = append(w.refusals, fmt.Sprintf("%s was left as it is, since that could not be undone: %v", w.name(path), why))
	}
}

// refused is called when the command's first process has ended. If that was its last, the short wait lets the recorder
// be released first, so that it does not treat the command as still running.
func (w *writeMonitor) refused() []string {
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

// shares reports whether a call opens a file as a database would: without truncating or appending.
func (w write) shares() bool {
	return w.action == opening && w.flags&(unix.O_TRUNC|unix.O_APPEND|unix.O_EXCL) == 0
}

var errHistory = errors.New("only git may remove a repository's history, " +
	"and to discard stashes, branches or logs it must be in the command itself")

// losesHistory still lets other programs do what git does: append to a log, and rename a lock file into place.
func (w *writeMonitor) losesHistory(change write) bool {
	switch {
	case change.action == creating, change.action == changingMode,
		change.action == opening && change.flags&(unix.O_APPEND|unix.O_TRUNC) == unix.O_APPEND:
		return false
	case !w.holdsHistory(change.path) && (change.to == "" || !w.holdsHistory(change.to)):
		return false
	}
	if line, isGit := gitCommandLine(change.process); isGit {
		// If the approved command line does not run git itself, as in a script, nobody was asked.
		return w.Git == "" && discardsWork().MatchString(line)
	}
	return change.action != renaming || !isTransient(change.path)
}

var historyNames = strings.Fields("HEAD index objects refs packed-refs reftable logs shallow modules worktrees lfs")

func (w *writeMonitor) holdsHistory(path string) bool {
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

// discardsWork matches the git commands that delete the only copy of some work. They always need the user's approval.
var discardsWork = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(` (stash clear|branch( .*)? (-D|--force|-f)|` +
		`(reflog expire|gc|prune)( .*)? --(prune|expire[a-z-]*)[= ](now|all)|prune( -\w+)* $)`)
})

// gitCommandLine returns the arguments of a process that is git, other than git clean, which treats a nested repository as plain files.
func gitCommandLine(process int) (line string, isGit bool) {
	folder := "/proc/" + strconv.Itoa(process)
	program, _ := os.Readlink(folder + "/exe")
	arguments, _ := os.ReadFile(folder + "/cmdline")
	line = strings.NewReplacer(" ", "_", "\x00", " ").Replace(string(arguments))
	return line, strings.HasPrefix(filepath.Base(program)+"-", "git-") && !strings.Contains(line, " clean -")
}
