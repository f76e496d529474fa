package worktree

import (
	"context"
	"os/exec"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace/gitrepo"
)

// Git returns a plumbing command for a repository. It runs no hook or monitor, and a
// partial clone fetches nothing.
func Git(ctx context.Context, r gitrepo.Repository, arguments ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"}, arguments...)...)
	command.Dir, command.Env = r.Top, []string{"GIT_DIR=" + r.Own, "GIT_CONFIG_NOSYSTEM=1", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none"}
	return command
}

// Held returns those of the ids, whole or short, that name an object of a repository.
// Without git, that is none.
func Held(ctx context.Context, r gitrepo.Repository, ids []string) (held []string) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == "" || strings.Trim(id, "0123456789abcdef") != "" })
	if len(ids) == 0 || r.Own == "" {
		return nil
	}
	command := Git(ctx, r, "cat-file", "--batch-check=%(objecttype)")
	command.Stdin = strings.NewReader(strings.Join(ids, "\n") + "\n")
	output, _ := command.Output()
	for i, kind := range strings.Split(string(output), "\n") {
		if i < len(ids) && slices.Contains([]string{"commit", "tag", "tree", "blob"}, kind) {
			held = append(held, ids[i])
		}
	}
	return held
}
