package git

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
)

const (
	// A turn does not wait long for what the model can ask for itself.
	describeTimeout = 2 * time.Second
	changesListed   = 8
	nameLength      = 100
	detached        = "none (detached HEAD)"
)

// Describe returns a workspace's branch and, if asked, its uncommitted changes on
// one line. Each is empty if git cannot tell.
func Describe(ctx context.Context, runner *process.Runner, workspace string, withStatus bool, hidden func(string) bool) (branch, status string) {
	t := newTools(runner)
	if withStatus {
		if branch, changes, err := t.quickStatus(ctx, workspace); err == nil {
			return branchName(branch), wordChanges(changes, hidden)
		}
	}
	r := &reader{git: t.git, workspace: workspace, settings: harmless()}
	branch, err := r.run(ctx, "branch", "--show-current")
	if err != nil {
		return "", ""
	}
	return branchName(strings.TrimSpace(branch)), ""
}

func (t tools) quickStatus(ctx context.Context, workspace string) (branch string, changes []change, err error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	r, err := t.readFiles(ctx, workspace)
	if err != nil {
		return "", nil, err
	}
	return r.status(ctx, "normal", ".")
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
