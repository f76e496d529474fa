package worktree

import (
	"context"
	"os/exec"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/gitrepo"
)

// Git returns a plumbing command for a repository. It runs no hook or monitor, and a
// partial clone fetches nothing.
func Git(ctx context.Context, r gitrepo.Repository, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"}, arguments...)...)
	command.Dir, command.Env = r.Top, []string{"GIT_DIR=" + r.Own, "GIT_CONFIG_NOSYSTEM=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none"}
	return command
}

// Held returns those of the commits that a repository has. Without git, that is none.
func Held(ctx context.Context, r gitrepo.Repository, commits []string) (held []string) {
	if commits = slices.DeleteFunc(slices.Clone(commits), func(id string) bool { return !IsCommit(id) }); len(commits) == 0 {
		return nil
	}
	command := Git(ctx, r, "cat-file", "--batch-check=%(objecttype) %(objectname)")
	command.Stdin = strings.NewReader(strings.Join(commits, "\n") + "\n")
	output, _ := command.Output()
	for line := range strings.Lines(string(output)) {
		if commit, found := strings.CutPrefix(strings.TrimSpace(line), "commit "); found {
			held = append(held, commit)
		}
	}
	return held
}
