package gitconfig

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// maxDepth bounds the submodules within submodules that are followed.
const maxDepth = 8

// Find returns the overrides for the repository that a folder is in, and for its
// submodules, which git status enters. It runs nothing that they name.
func Find(ctx context.Context, folder string) []Override { return find(ctx, folder, maxDepth) }

func find(ctx context.Context, folder string, depth int) []Override {
	git := func(arguments ...string) string {
		command := exec.CommandContext(ctx, "git", append([]string{"-C", folder}, arguments...)...)
		command.Env = slices.DeleteFunc(append(os.Environ(), NoFetch()...), func(entry string) bool {
			return strings.HasPrefix(entry, "GIT_CONFIG=") // which only git config obeys
		})
		output, _ := command.Output() // where this fails, so does the command that is being judged
		return string(output)
	}
	overrides := Overrides(git(ListArguments()...))
	// git status and git diff run this hook when they refresh the index.
	hook := strings.TrimSuffix(git("rev-parse", "--git-path", "hooks/post-index-change"), "\n")
	if hook == "" {
		return overrides // no repository
	}
	if !filepath.IsAbs(hook) {
		hook = folder + "/" + hook
	}
	if exists(hook) {
		overrides = append(overrides, Override{Key: "core.hooksPath", Value: os.DevNull, Local: true})
	}
	for entry := range strings.SplitSeq(git("-c", "core.fsmonitor=", "ls-files", "-z", "--stage", ":/"), "\x00") {
		const submoduleMode = "160000 "
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, submoduleMode) && depth > 0 && exists(folder+"/"+name+"/.git") {
			overrides = append(overrides, find(ctx, folder+"/"+name, depth-1)...)
		}
	}
	return overrides
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}
