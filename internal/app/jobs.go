package app

import (
	"context"
	"sync"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/shell"
)

// serveJobs returns the shell tools, whose jobs a front end in any process on this machine can list and stop.
func (a *App) serveJobs(ctx context.Context, runner *process.Runner) (commands *shell.Shell, _ error) {
	var served sync.Map
	commands = shell.New(runner, func(root string) {
		if _, known := served.LoadOrStore(root, true); !known && !a.Bus.External() {
			_ = protocol.Jobs.ServeAt(ctx, a.Bus, protocol.JobsAddress(root), commands.ListJobs) // the job runs all the same
		}
	})
	return commands, protocol.Jobs.Serve(ctx, a.Bus, commands.ListJobs)
}
