package git

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kamaji/kamaji/internal/gitconfig"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
)

const readTimeout = 2 * time.Minute

// A reader runs git with no permission but to read. Left alone, even git status
// rewrites the index and runs programs that the repository's config names.
type reader struct {
	git       program.Program
	workspace string
	// prefix leads from the top of the repository to the workspace.
	prefix   string
	settings []setting
}

type setting struct{ key, value string }

// harmless lists the settings that are turned off wherever they were made.
func harmless() []setting {
	return []setting{
		{"core.fsmonitor", ""}, {"core.hooksPath", "/dev/null"}, {"diff.autoRefreshIndex", "false"},
		{"core.quotePath", "false"}, {"color.ui", "false"},
	}
}

func (t tools) read(ctx context.Context, workspace string) (*reader, error) {
	r := &reader{git: t.git, workspace: workspace, settings: harmless()}
	place, err := r.run(ctx, "rev-parse", "--is-inside-work-tree", "--show-prefix")
	if err != nil && !strings.Contains(err.Error(), "not a git repository") {
		return nil, err
	}
	prefix, inside := strings.CutPrefix(place, "true\n")
	if !inside {
		return nil, errors.New("the workspace is not in a git repository; `git init` makes one")
	}
	r.prefix = strings.TrimSuffix(prefix, "\n")
	return r, nil
}

// readFiles is read for commands that look into the working tree's files, which
// git passes through filters. Those of the user's own config stay, such as LFS.
func (t tools) readFiles(ctx context.Context, workspace string) (*reader, error) {
	r, err := t.read(ctx, workspace)
	if err != nil {
		return nil, err
	}
	config, err := r.run(ctx, gitconfig.ListArguments()...)
	for _, override := range gitconfig.Overrides(config) {
		r.settings = append(r.settings, setting{override.Key, override.Value})
	}
	return r, err
}

func (r *reader) run(ctx context.Context, args ...string) (string, error) {
	env := append(gitconfig.NoFetch(), "GIT_OPTIONAL_LOCKS=0", "LC_ALL=C", "GIT_CONFIG", "GIT_DIFF_OPTS")
	var options []string
	for i, s := range r.settings {
		// Unlike -c, this form takes a key with "=" in it.
		options = append(options, fmt.Sprintf("--config-env=%s=KAMAJI_GIT_%d", s.key, i))
		env = append(env, fmt.Sprintf("KAMAJI_GIT_%d=%s", i, s.value))
	}
	// In the sandbox a hidden file would look changed, so callers leave such files out instead.
	return r.git.Output(ctx, process.Command{
		Argv: append(options, args...), Env: env, Scope: process.Scope{Workspace: r.workspace}, Timeout: readTimeout,
	})
}

// records splits the output of a command that was given -z.
func records(output string) []string {
	if output == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(output, "\x00"), "\x00")
}
