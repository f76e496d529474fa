package app

import (
	"context"
	"slices"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/toolworkers/project"
	"github.com/kamaji/kamaji/toolworkers/skills/skill"
)

// Skills tells where the user's own skills are.
func (a *App) Skills() skill.Library {
	return skill.Library{Home: a.Config.Getenv("HOME"), ConfigDir: a.Config.ConfigDir}
}

func (a *App) serveProject(ctx context.Context) error {
	if err := protocol.FindSlashCommands.Serve(ctx, a.Bus, a.findSlashCommands); err != nil {
		return err
	}
	return protocol.ReadProject.Serve(ctx, a.Bus, func(_ context.Context, workspace string) (protocol.Project, error) {
		found := project.Read(a.Skills(), trust.Store{StateDir: a.Config.StateDir, Workspace: workspace})
		found.Hooks = a.listHooks(workspace)
		return found, nil
	})
}

func (a *App) serveProblems(ctx context.Context, ofTools ...func() []string) error {
	return protocol.ListProblems.Serve(ctx, a.Bus, func(context.Context, struct{}) ([]string, error) {
		personas := agents.PersonasOf(project.PersonasOf(a.Skills(), a.Config.Trust()))
		problems := slices.Concat(personas.Problems, a.Skills().Load(a.Config.Workspace).Problems,
			project.ReadInstructions(a.Skills(), a.Config.Workspace).Skipped)
		for _, more := range ofTools {
			problems = append(problems, more()...)
		}
		return problems, nil
	})
}
