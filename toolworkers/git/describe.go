package git

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/program"
)

const (
	// A turn does not wait long for what the model can ask for itself.
	describeTimeout = 2 * time.Second
	changesListed   = 8
	nameLength      = 100
	detached        = "none (detached HEAD)"
)

// Describe returns a workspace's branch and, if asked, its uncommitted changes on
// one line. Each is empty if git cannot tell. environ is the runner's.
func Describe(ctx context.Context, runner *process.Runner, environ []string, workspace string, withStatus bool, hidden func(string) bool) (branch, status string) {
	r := &reader{git: direct{newTools(runner).git, environ}.output, workspace: workspace, settings: harmless()}
	if withStatus {
		if branch, changes, err := r.quickStatus(ctx); err == nil {
			return branchName(branch), wordChanges(changes, hidden)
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

// direct runs git without the runner, whose watchdog, shells and last search for leftover
// processes cost as much as git does. These commands change nothing, and end by themselves.
type direct struct {
	git     program.Program
	environ []string
}

func (d direct) output(ctx context.Context, command process.Command) (string, error) {
	path, err := d.git.Runner.LookPath(d.git.Name)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, command.Timeout)
	defer cancel()
	git := exec.CommandContext(ctx, path, command.Argv...)
	git.Dir, git.Env = command.Scope.Workspace, slices.Concat(d.environ, command.Env)
	for _, bare := range slices.Concat(command.Env, d.git.Env) { // a name with no value removes the variable
		git.Env = slices.DeleteFunc(git.Env, func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return name == bare
		})
	}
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

func wordChanges(changes []change, hidden func(string) bool) string {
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
