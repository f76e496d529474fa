package app

import (
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/container"
	"github.com/kamaji/kamaji/toolworkers/files"
	"github.com/kamaji/kamaji/toolworkers/git"
	"github.com/kamaji/kamaji/toolworkers/recall"
	"github.com/kamaji/kamaji/toolworkers/search"
	"github.com/kamaji/kamaji/toolworkers/self"
	"github.com/kamaji/kamaji/toolworkers/shell"
	"github.com/kamaji/kamaji/toolworkers/skills"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/toolworkers/web"
)

// tools lists every built-in tool, a family at a time.
func (a *App) tools(runner *process.Runner) []*tool.Tool {
	return slices.Concat(
		files.Tools(),
		search.Tools(a.Config.Getenv),
		shell.Tools(runner),
		a.checker(runner).Tools(),
		git.Tools(runner),
		web.Tools(a.Config.Getenv),
		container.Tools(runner),
		self.Tools(),
		recall.Tools(a.Ledger),
		skills.Tools(a.Skills()),
	)
}

// Standing returns what a new turn of the configured agent could do.
func (a *App) Standing(ctx context.Context) (*protocol.Standing, error) {
	c := a.Config
	standing := &protocol.Standing{Workspace: c.Workspace, Rights: c.TurnSettings().Rights}
	if c.Agent != "" {
		personas, err := protocol.ListPersonas.Call(ctx, a.Bus, c.Workspace)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(personas.List, func(p protocol.Persona) bool { return strings.EqualFold(p.Name, strings.TrimPrefix(c.Agent, "@")) })
		if at < 0 {
			return nil, bus.Invalid("there is no agent %q; `kamaji agents` lists them", c.Agent)
		}
		standing.ReadOnly, standing.PersonaDeny = personas.List[at].ReadOnly, personas.List[at].Deny
	}
	_, err := protocol.CheckRights.Call(ctx, a.Bus, *standing)
	return standing, err
}
