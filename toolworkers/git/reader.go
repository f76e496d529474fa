package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/workspace/gitconfig"
)

const readTimeout = 2 * time.Minute

// A reader runs git with no permission but to read. Left alone, even git status
// rewrites the index and runs programs that the repository's config names.
type reader struct {
	git       func(context.Context, process.Command) (string, error)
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
	r := &reader{git: t.git.Output, workspace: workspace, settings: harmless()}
	return r, r.locate(ctx)
}

// readFiles is read for commands that look into the working tree's files.
func (t tools) readFiles(ctx context.Context, workspace string) (*reader, error) {
	r := &reader{git: t.git.Output, workspace: workspace, settings: harmless()}
	return r, r.prepareForFiles(ctx)
}

// locate sets the prefix.
func (r *reader) locate(ctx context.Context) error {
	place, err := r.run(ctx, "rev-parse", "--is-inside-work-tree", "--show-prefix")
	if err != nil && !strings.Contains(err.Error(), "not a git repository") {
		return err
	}
	prefix, inside := strings.CutPrefix(place, "true\n")
	if !inside {
		return errors.New("the workspace is not in a git repository; `git init` makes one")
	}
	r.prefix = strings.TrimSuffix(prefix, "\n")
	return nil
}

// prepareForFiles sets the prefix, and turns off the filters that git passes the working
// tree's files through. Those of the user's own config stay, such as LFS.
func (r *reader) prepareForFiles(ctx context.Context) error {
	located := make(chan error, 1)
	go func() { located <- r.locate(ctx) }()
	config, err := r.run(ctx, gitconfig.ListArguments()...)
	if err := cmp.Or(<-located, err); err != nil {
		return err
	}
	for _, override := range gitconfig.Overrides(config) {
		r.settings = append(r.settings, setting{override.Key, override.Value})
	}
	return nil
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
	return r.git(ctx, process.Command{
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
