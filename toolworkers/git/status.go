package git

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// change is a line of git's porcelain status, with paths from the workspace.
type change struct {
	code string // one letter for the index and one for the working tree
	path string
	from string // of a rename or a copy
}

type statusSummary struct {
	Branch     string `json:"branch"`
	Staged     int    `json:"staged"`
	Unstaged   int    `json:"unstaged"`
	Untracked  int    `json:"untracked"`
	Conflicted int    `json:"conflicted"`
}

func readsWorkspace(*tool.Call, noInput) (events.Effects, error) {
	return events.Effects{Reads: []string{"."}}, nil
}

func ignoreText(string) (noInput, error) { return noInput{}, nil }

func (t tools) status() *tool.Tool {
	return tool.Define(tool.Definition[noInput]{
		Name: "git_status", Family: family, Kind: tool.Read,
		Description: "List staged, unstaged and untracked files.",
		FromText:    ignoreText,
		Effects:     readsWorkspace,
		Run: func(ctx context.Context, call *tool.Call, _ noInput) (tool.Result, error) {
			r, err := t.readFiles(ctx, call.Workspace)
			if err != nil {
				return tool.Result{}, err
			}
			branch, changes, err := r.status(ctx, "normal", ".")
			if err != nil {
				return tool.Result{}, err
			}
			all := len(changes)
			changes = readableChanges(changes, unreadable(call))
			result := tool.Result{Output: porcelain(changes), Metadata: summarize(branch, changes)}
			if all == 0 {
				result.Output = "Working directory clean"
			}
			noteLeftOut(&result, all-len(changes))
			return result, nil
		},
	})
}

// status lists the changes under some paths. untracked is "no", "normal" or "all".
func (r *reader) status(ctx context.Context, untracked string, paths ...string) (branch string, changes []change, err error) {
	// Looking into a submodule would load its config, which can run programs.
	args := []string{
		"status", "--porcelain", "-z", "--branch", "--no-ahead-behind", "--untracked-files=" + untracked, "--ignore-submodules=dirty", "--",
	}
	output, err := r.run(ctx, append(args, pathspecs(paths...)...)...)
	local := func(path string) string {
		if path == r.prefix {
			return "./"
		}
		return strings.TrimPrefix(path, r.prefix)
	}
	for lines := records(output); len(lines) > 0 && len(lines[0]) > 3; lines = lines[1:] {
		c := change{code: lines[0][:2], path: local(lines[0][3:])}
		if c.code == "##" {
			branch, _, _ = strings.Cut(strings.TrimPrefix(lines[0][3:], "No commits yet on "), "...")
			continue
		}
		if strings.ContainsAny(c.code, "RC") && len(lines) > 1 {
			lines = lines[1:]
			c.from = local(lines[0])
		}
		changes = append(changes, c)
	}
	return branch, changes, err
}

func readableChanges(changes []change, hidden func(string) bool) []change {
	return slices.DeleteFunc(changes, func(c change) bool { return hidden(c.path) || c.from != "" && hidden(c.from) })
}

func porcelain(changes []change) string {
	var out strings.Builder
	for _, c := range changes {
		out.WriteString(c.code + " ")
		if c.from != "" {
			out.WriteString(paths.Show(c.from) + " -> ")
		}
		out.WriteString(paths.Show(c.path) + "\n")
	}
	return out.String()
}

func summarize(branch string, changes []change) statusSummary {
	summary := statusSummary{Branch: branch}
	for _, c := range changes {
		switch {
		case c.code == "??":
			summary.Untracked++
		case strings.Contains(c.code, "U") || c.code == "AA" || c.code == "DD":
			summary.Conflicted++
		default:
			if c.code[0] != ' ' {
				summary.Staged++
			}
			if c.code[1] != ' ' {
				summary.Unstaged++
			}
		}
	}
	return summary
}

const (
	// A turn does not wait long for what the model can ask for itself.
	describeTimeout = 2 * time.Second
	changesListed   = 8
	nameLength      = 100
	detached        = "none (detached HEAD)"
)

// Describe returns a workspace's branch and, if asked, its uncommitted changes on
// one line. Each is empty if git cannot tell. environ is the runner's.
func Describe(
	ctx context.Context, runner *process.Runner, environ []string, workspace string, withStatus bool, hidden func(string) bool,
) (branch, status string) {
	r := &reader{git: directGit{newTools(runner).git, environ}.output, workspace: workspace}
	if withStatus {
		if branch, changes, err := r.quickStatus(ctx); err == nil {
			return branchName(branch), formatChanges(changes, hidden)
		}
	}
	branch, err := r.run(ctx, "branch", "--show-current")
	if err != nil {
		return "", ""
	}
	return branchName(strings.TrimSpace(branch)), ""
}

func (r *reader) quickStatus(ctx context.Context) (branch string, changes []change, err error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	if err := r.prepareForFiles(ctx); err != nil {
		return "", nil, err
	}
	return r.status(ctx, "normal", ".")
}

// directGit runs git without the process runner, whose watchdog and cleanup cost as much as
// git itself. That is safe here because these commands change nothing and end by themselves.
type directGit struct {
	git     program.Program
	environ []string
}

func (d directGit) output(ctx context.Context, command process.Command) (string, error) {
	path, err := d.git.Runner.LookPath(d.git.Name)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, command.Timeout)
	defer cancel()
	git := exec.CommandContext(ctx, path, command.Argv...)
	git.Dir = command.Scope.Workspace
	overrides := slices.Concat(command.Env, d.git.Env)
	git.Env = slices.DeleteFunc(slices.Concat(d.environ, command.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(overrides, name) // a name with no value removes the variable
	})
	// A filter of the user's gets no terminal, and is stopped with git.
	git.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	git.Cancel = func() error { return syscall.Kill(-git.Process.Pid, syscall.SIGKILL) }
	git.WaitDelay = describeTimeout
	output, err := git.Output()
	return string(output), err
}

func branchName(branch string) string {
	if branch == "" || branch == "HEAD (no branch)" {
		return detached
	}
	return text.OneLine(branch, nameLength)
}

func formatChanges(changes []change, hidden func(string) bool) string {
	all := len(changes)
	if all == 0 {
		return "clean"
	}
	changes = readableChanges(changes, hidden)
	var listed []string
	for _, c := range changes[:min(len(changes), changesListed)] {
		listed = append(listed, strings.TrimSpace(c.code)+" "+text.OneLine(paths.Show(c.path), nameLength))
	}
	if len(listed) < all {
		listed = append(listed, fmt.Sprintf("%d not listed", all-len(listed)))
	}
	return strings.Join(listed, ", ")
}
