package app

import (
	"context"
	"sync"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/checks"
	"github.com/kamaji/kamaji/toolworkers/git"
	"github.com/kamaji/kamaji/toolworkers/project"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

func (a *App) checker(runner *process.Runner) checks.Checker {
	return checks.Checker{Runner: runner, Configured: a.Config.Check, Home: a.Config.Getenv("HOME"), Copy: a.History.TempCopy}
}

func (a *App) serveInspect(ctx context.Context, runner *process.Runner, environ []string) error {
	return protocol.Inspect.Serve(ctx, a.Bus, func(ctx context.Context, request protocol.InspectRequest) (protocol.Inspection, error) {
		var found protocol.Inspection
		var err error
		workspace := request.Access.Workspace
		if request.Attach != "" {
			return protocol.Inspection{Attachments: project.Attachments(workspace, a.Config.Getenv("HOME"), request.Attach)}, nil
		}
		if len(request.Reached) > 0 {
			return protocol.Inspection{Instructions: project.SubfolderInstructions(workspace, request.Reached)}, nil
		}
		unreadable := pathglob.New(workspace, request.Unreadable...)
		var describing sync.WaitGroup
		describing.Go(func() {
			found.Branch, found.Status = git.Describe(ctx, runner, environ, workspace, request.Status, unreadable.Covers)
		})
		found.Shell, found.Named = runner.Shell(), project.NamedFiles(workspace, request.Prompt, unreadable.Covers)
		if found.Check, err = a.checker(runner).Define(workspace, request.Check, unreadable.Covers, a.secrets); err != nil {
			found.NoCheck = err.Error()
		}
		describing.Wait()
		return found, nil
	})
}
