// Package git declares the tools that work with git and GitHub.
package git

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const family = "git"

// tools holds the programs that the family runs.
type tools struct {
	git, gh program.Program
}

func newTools(runner *process.Runner) tools {
	return tools{
		git: program.Program{Runner: runner, Name: "git", Source: "https://git-scm.com", Env: []string{
			// These would change what a pathspec means.
			"GIT_LITERAL_PATHSPECS", "GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS",
		}},
		gh: program.Program{Runner: runner, Name: "gh", Source: "https://cli.github.com", Env: []string{
			"GH_NO_UPDATE_NOTIFIER=1", "NO_COLOR=1", "CLICOLOR_FORCE", "GH_FORCE_TTY",
		}},
	}
}

// Tools returns the family's tools.
func Tools(runner *process.Runner) []*tool.Tool {
	t := newTools(runner)
	return []*tool.Tool{
		t.status(), t.diff(), t.blame(), t.add(), t.commit(),
		t.conflictList(), t.conflictResolve(), t.resolveConflicts(), t.pullRequestCreate(), t.pullRequestList(),
	}
}

// none is the input of a tool that takes nothing.
type none struct{}

// pathspecs returns what makes git take each path for just that path.
func pathspecs(paths ...string) []string {
	specs := slices.Clone(paths)
	for i, path := range paths {
		if strings.HasPrefix(path, ":") || strings.ContainsAny(path, `*?[\`) {
			specs[i] = ":(literal)" + path
		}
	}
	return specs
}

// unreadable tells which paths a call must leave out. A path that was approved
// by its own name is not among them.
func unreadable(call *tool.Call) func(path string) bool {
	set, named := paths.Unreadable(call), map[string]bool{}
	for _, path := range call.Approved.Reads {
		named[path] = true
	}
	return func(path string) bool { return !named[path] && set.Covers(path) }
}

func noteLeftOut(result *tool.Result, files int) {
	if files > 0 {
		program.Note(result, fmt.Sprintf("[Left out: %s that you may not read.]", count(files, "file")))
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
