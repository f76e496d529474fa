package app

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/toolworkers"
	"github.com/kamaji/kamaji/toolworkers/lsp"
	"github.com/kamaji/kamaji/toolworkers/mcp"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/outside"
	"github.com/kamaji/kamaji/toolworkers/scripts"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// serveWorkers completes options, and serves all that needs the workspace's files.
func (a *App) serveWorkers(ctx context.Context, services Services, options toolworkers.Options) error {
	c := a.Config
	environ := a.secrets.Scrub(services.Environ)
	runner := process.Folders{State: c.StateDir, Others: []string{c.ConfigDir}}.NewRunner(environ)
	a.OnClose(runner.Close)
	servers := mcp.New(c, a.Bus, environ)
	a.OnClose(servers.Close)
	options.Diagnostics = lsp.New(c, runner)
	a.OnClose(options.Diagnostics.Close)
	commands := a.newShell(ctx, runner, !options.Bounded) // a cluster's worker may not answer front ends
	tools := a.tools(runner, options.Diagnostics, commands)
	own := scripts.Source{UserFolder: filepath.Join(c.ConfigDir, "tools"), Trust: c.Trust(), Runner: runner, BuiltIn: tools}
	guests := outside.Source{Bus: a.Bus, StateDir: c.StateDir}
	options.Bus, options.Ledger, options.History, options.Metrics = a.Bus, a.Ledger, a.History, services.Metrics
	options.Tools, options.Sources, options.Disabled = tools, []tool.Source{servers, own, guests}, c.DisabledTools
	options.StateDir, options.Secrets, options.Temporary = c.StateDir, a.secrets, runner.Temporary
	options.Hooks, options.Runner = a.hooks, runner
	return errors.Join(
		toolworkers.Serve(ctx, options), servers.Serve(ctx), a.serveProject(ctx), a.serveInspect(ctx, runner, environ),
		a.serveProblems(ctx, own.Problems, guests.Problems, options.Diagnostics.Problems, a.skippedServers, c.HookProblems),
	)
}

func (a *App) skippedServers() []string {
	_, problems := mcpconfig.Load(a.Config)
	return problems
}
