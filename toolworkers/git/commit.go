package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// writeTimeout leaves room for hooks that run a project's checks.
const writeTimeout = 10 * time.Minute

type addInput struct {
	Paths []string `json:"paths" jsonschema:"files or folders, not patterns; . for all"`
}

type commitInput struct {
	Message string `json:"message"`
}

// writeEffects returns the effects of a git command that changes the repository. The
// sandbox cannot write one that is kept outside the workspace.
func (t tools) writeEffects(call *tool.Call, args []string) events.Effects {
	info, err := os.Lstat(filepath.Join(call.Workspace, ".git"))
	return events.Effects{Command: t.git.Line(args), Unsandboxed: err != nil || !info.IsDir()}
}

func (t tools) add() *tool.Tool {
	return tool.Define(tool.Definition[addInput]{
		Name: "git_add", Family: family, Kind: tool.Command,
		Description: "Stage files for a commit.",
		Synonyms:    map[string]string{"files": "paths", "file_paths": "paths"},
		FromText:    func(text string) (addInput, error) { return addInput{Paths: strings.Fields(text)}, nil },
		Subject:     func(in addInput) string { return strings.Join(in.Paths, " ") },
		Effects:     t.addEffects,
		Run:         t.runAdd,
	})
}

// addArgs has -- only where it is needed, so that a rule or a hook for `git add .` knows the command.
func addArgs(paths []string) []string {
	arguments := []string{"add"}
	if slices.ContainsFunc(paths, func(path string) bool { return strings.HasPrefix(path, "-") }) {
		arguments = append(arguments, "--")
	}
	return append(arguments, pathspecs(paths...)...)
}

func (t tools) addEffects(call *tool.Call, in addInput) (events.Effects, error) {
	if len(in.Paths) == 0 || slices.Contains(in.Paths, "") {
		return events.Effects{}, errors.New(`name the files to stage, or "." for all`)
	}
	paths := make([]string, len(in.Paths))
	for i, path := range in.Paths {
		var err error
		if paths[i], err = resolveEntry(call, path); err != nil {
			return events.Effects{}, err
		}
	}
	effects := t.writeEffects(call, addArgs(paths))
	effects.Reads = paths
	return effects, nil
}

// runAdd skips the files that may not be read, so that "." cannot put a
// secret into a commit.
func (t tools) runAdd(ctx context.Context, call *tool.Call, _ addInput) (tool.Result, error) {
	named, hidden := call.Approved.Reads, unreadable(call)
	r, err := t.readFiles(ctx, call.Workspace)
	if err != nil {
		return tool.Result{}, err
	}
	excluded, changed, err := r.hiddenUnder(ctx, named, hidden)
	if err != nil {
		return tool.Result{}, err
	}
	warnings, err := r.markerWarnings(ctx, call, named)
	if err != nil {
		return tool.Result{}, err
	}
	args := addArgs(named)
	for _, path := range excluded {
		args = append(args, ":(exclude,literal)"+path)
	}
	result, err := t.git.Show(ctx, call, writeTimeout, args)
	if err != nil || result.Failed {
		if strings.Contains(result.Output, "did not match any files") {
			program.Note(&result, `Each path is taken as it is, not as a pattern. For a name with spaces, give {"paths":["two words"]}.`)
		}
		return result, err
	}
	_, after, err := r.status(ctx, "no", named...)
	noteStaged(&result, readableChanges(after, hidden))
	noteLeftOut(&result, changed)
	for _, warning := range warnings {
		program.Note(&result, warning)
	}
	return result, err
}

// hiddenUnder lists the hidden files that git add would look at, and counts those
// that have changed. The others are listed too, since the sandbox shows them as
// empty, which git would take for a change.
func (r *reader) hiddenUnder(ctx context.Context, paths []string, hidden func(string) bool) (files []string, changed int, err error) {
	args := []string{"ls-files", "-z", "--cached", "--others", "--exclude-standard", "--"}
	listed, err := r.run(ctx, append(args, pathspecs(paths...)...)...)
	files = slices.Compact(slices.DeleteFunc(records(listed), func(path string) bool { return !hidden(path) }))
	if err != nil || len(files) == 0 {
		return nil, 0, err
	}
	_, changes, err := r.status(ctx, "all", files...)
	return files, len(slices.DeleteFunc(changes, func(c change) bool { return c.code[1] == ' ' })), err
}

type addSummary struct {
	Staged []string `json:"staged"`
}

func noteStaged(result *tool.Result, changes []change) {
	changes = slices.DeleteFunc(changes, func(c change) bool { return c.code[0] == ' ' })
	summary := addSummary{Staged: []string{}}
	for _, c := range changes {
		summary.Staged = append(summary.Staged, c.path)
	}
	result.Metadata = summary
	if len(changes) == 0 {
		program.Note(result, "Nothing is staged: these paths do not differ from the last commit.")
		return
	}
	program.Note(result, fmt.Sprintf("Staged %s:\n%s", count(len(changes), "file"), strings.TrimSuffix(porcelain(changes), "\n")))
}

func (t tools) commit() *tool.Tool {
	// The clean-up mode keeps a line that starts with #, whatever the config says.
	args := func(in commitInput) []string { return []string{"commit", "-m", in.Message, "--cleanup=whitespace"} }
	return tool.Define(tool.Definition[commitInput]{
		Name: "git_commit", Family: family, Kind: tool.Command,
		Description: "Commit the staged changes. Use it only when the user asks for a commit.",
		FromText:    func(text string) (commitInput, error) { return commitInput{Message: text}, nil },
		Subject:     func(in commitInput) string { return in.Message },
		Effects: func(call *tool.Call, in commitInput) (events.Effects, error) {
			if strings.TrimSpace(in.Message) == "" {
				return events.Effects{}, errors.New("the commit message is empty; say what changed and why")
			}
			return t.writeEffects(call, args(in)), nil
		},
		Run: func(ctx context.Context, call *tool.Call, in commitInput) (tool.Result, error) {
			result, err := t.git.Show(ctx, call, writeTimeout, args(in))
			if result.Failed && strings.Contains(result.Output, "added to commit") {
				program.Note(&result, "Stage the files with git_add first.")
			}
			return result, err
		},
	})
}
