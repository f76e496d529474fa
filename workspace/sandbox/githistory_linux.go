package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

var errHistory = errors.New("only git may remove a repository's history, and to discard stashes, branches or logs it must be in the command itself")

// losesHistory lets other programs do as git does: add to a log, and put a lock in its file's place.
func (w *writes) losesHistory(change write) bool {
	switch {
	case change.action == creating, change.action == changingMode, change.action == opening && change.flags&(unix.O_APPEND|unix.O_TRUNC) == unix.O_APPEND:
		return false
	case !w.holdsHistory(change.path) && (change.to == "" || !w.holdsHistory(change.to)):
		return false
	}
	if line, isGit := gitLine(change.process); isGit {
		// Where the line that was judged does not run git, as in a script, nobody was asked.
		return w.Git == "" && discardsWork().MatchString(line)
	}
	return change.action != renaming || !isTransient(change.path)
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

// discardsWork matches the forms of git that throw away what nothing else has. A line that has one is a question.
var discardsWork = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(` (stash clear|branch( .*)? (-D|--force|-f)|(reflog expire|gc|prune)( .*)? --(prune|expire[a-z-]*)[= ](now|all)|prune( -\w+)* $)`)
})

// gitLine returns the arguments of a process that is git, other than git clean, to which a nested repository is just files.
func gitLine(process int) (line string, isGit bool) {
	folder := "/proc/" + strconv.Itoa(process)
	program, _ := os.Readlink(folder + "/exe")
	arguments, _ := os.ReadFile(folder + "/cmdline")
	line = strings.NewReplacer(" ", "_", "\x00", " ").Replace(string(arguments))
	return line, strings.HasPrefix(filepath.Base(program)+"-", "git-") && !strings.Contains(line, " clean -")
}
