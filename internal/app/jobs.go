package app

import (
	"context"
	"sync"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/shell"
)

// newShell returns the shell tools. With listed, a front end in any process can list and stop their jobs.
func (a *App) newShell(ctx context.Context, runner *process.Runner, listed bool) (commands *shell.Shell) {
	var served sync.Map
	commands = shell.New(runner, func(root string) {
		if _, known := served.LoadOrStore(root, true); !known && listed {
			_ = protocol.Jobs.ServeAt(ctx, a.Bus, protocol.JobsAddress(root), commands.ListJobs) // the job runs all the same
		}
	})
	return commands
}
