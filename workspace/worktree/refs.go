package worktree

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitrepo"
)

// maxRefsFile bounds what is read of one of git's files.
const maxRefsFile = 64 << 20

// Lines visits those of one of git's files from an offset, until visit returns false.
// A file that cannot be read has none.
func Lines(dir, name string, offset int64, visit func(line string) bool) {
	file, _, err := workspace.Open(dir, name)
	if err != nil {
		return
	}
	defer file.Close()
	for lines := bufio.NewScanner(io.NewSectionReader(file, offset, maxRefsFile)); lines.Scan(); {
		if !visit(lines.Text()) {
			return
		}
	}
}

// FirstLine returns "" for a file that has none.
func FirstLine(dir, name string) (first string) {
	Lines(dir, name, 0, func(line string) bool { first = line; return false })
	return first
}

// IsCommit reports whether text has the form of a commit's id. All zeros stand for none.
func IsCommit(text string) bool {
	return (len(text) == 40 || len(text) == 64) && strings.Trim(text, "0123456789abcdef") == "" && strings.Trim(text, "0") != ""
}

// Head is zero outside a repository, and in one that keeps its refs in a reftable.
func Head(r gitrepo.Repository) (head events.Head) {
	if r.Own == "" {
		return head
	}
	value := FirstLine(r.Own, "HEAD")
	if ref, symbolic := strings.CutPrefix(value, "ref: "); symbolic && filepath.IsLocal(ref) && ref != "refs/heads/.invalid" {
		head.Branch, value = strings.TrimPrefix(ref, "refs/heads/"), FirstLine(r.Common, ref)
		if value == "" {
			Lines(r.Common, "packed-refs", 0, func(line string) bool {
				if commit, name, _ := strings.Cut(line, " "); name == ref {
					value = commit
				}
				return value == ""
			})
		}
	}
	if IsCommit(value) {
		head.Commit = value
	}
	return head
}

// CheckedOutElsewhere reports whether another working tree of a repository has a branch checked out.
func CheckedOutElsewhere(r gitrepo.Repository, branch string) bool {
	if r.Common == "" {
		return false
	}
	var others []string
	if filepath.Base(r.Common) == ".git" { // a bare repository has no tree of its own
		others = append(others, r.Common)
	}
	entries, _ := os.ReadDir(filepath.Join(r.Common, "worktrees")) // most have none
	for _, entry := range entries {
		others = append(others, filepath.Join(r.Common, "worktrees", entry.Name()))
	}
	return slices.ContainsFunc(others, func(own string) bool { return own != r.Own && FirstLine(own, "HEAD") == "ref: refs/heads/"+branch })
}

// firstCommit returns the oldest that the log of HEAD still has.
func firstCommit(r gitrepo.Repository) string {
	if fields := strings.Fields(FirstLine(r.Common, "logs/HEAD")); len(fields) > 1 && IsCommit(fields[1]) {
		return fields[1]
	}
	return ""
}
