package worktree

import (
	"bufio"
	"context"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitconfig"
	"github.com/kamaji/kamaji/workspace/gitrepo"
)

// Git returns a plumbing command for a repository. It runs no hook or monitor, and a partial clone fetches nothing.
func Git(ctx context.Context, r gitrepo.Repository, arguments ...string) *exec.Cmd {
	arguments = append([]string{"-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"}, arguments...)
	command := exec.CommandContext(ctx, "git", arguments...)
	command.Dir = r.Top
	command.Env = []string{"GIT_DIR=" + r.Own, "GIT_CONFIG_NOSYSTEM=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none"}
	return command
}

// ExistingObjects returns the ids, whole or short, that name an object in a repository. Without git it returns none.
func ExistingObjects(ctx context.Context, r gitrepo.Repository, ids []string) (existing []string) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" || strings.Trim(id, "0123456789abcdef") != "" })
	if len(ids) == 0 || r.Own == "" {
		return nil
	}
	command := Git(ctx, r, "cat-file", "--batch-check=%(objecttype)")
	command.Stdin = strings.NewReader(strings.Join(ids, "\n") + "\n")
	output, _ := command.Output()
	for i, kind := range strings.Split(string(output), "\n") {
		if i < len(ids) && slices.Contains([]string{"commit", "tag", "tree", "blob"}, kind) {
			existing = append(existing, ids[i])
		}
	}
	return existing
}

// maxRefsFile bounds what is read of one of git's files.
const maxRefsFile = 64 << 20

// Lines visits the lines of one of git's files from an offset, until visit returns false. An unreadable file has none.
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
	Lines(dir, name, 0, func(line string) bool {
		first = line
		return false
	})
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
		head.Branch = strings.TrimPrefix(ref, "refs/heads/")
		value = FirstLine(r.Common, ref)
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

// firstCommit returns the oldest commit in the reflog of HEAD.
func firstCommit(r gitrepo.Repository) string {
	if fields := strings.Fields(FirstLine(r.Common, "logs/HEAD")); len(fields) > 1 && IsCommit(fields[1]) {
		return fields[1]
	}
	return ""
}

const (
	maxRemotes    = 4
	maxConfigFile = 1 << 20
)

func remotesOf(r gitrepo.Repository) (digests []string) {
	config, _ := workspace.ReadFile(r.Common, "config", maxConfigFile) // git does without one
	for _, entry := range gitconfig.Parse(config) {
		if entry.Section == "remote" && entry.Key == "url" && len(digests) < maxRemotes {
			digests = append(digests, addressDigest(entry.Value, r.Top))
		}
	}
	return slices.Compact(digests)
}

// addressDigest is the same for each way to reach a repository, and does not depend on a
// credential in the address. A relative path starts at top.
func addressDigest(address, top string) string {
	host, path, remote := strings.Cut(address, ":")
	if parsed, err := url.Parse(address); err == nil && strings.Contains(address, "://") {
		host, path = parsed.Hostname(), parsed.Path
	} else if remote && !strings.Contains(host, "/") { // user@host:path
		host = host[strings.LastIndex(host, "@")+1:]
	} else {
		host, path = "", workspace.Abs(top, address)
	}
	path = filepath.Join("/", strings.TrimSuffix(strings.TrimRight(path, "/"), ".git"))
	return events.ContentHash([]byte(strings.ToLower(host) + path))[:16]
}
