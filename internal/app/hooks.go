package app

import (
	"context"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/hookfile"
)

// hooks reads the files again each time, so that a hook stops when it changes or its trust is revoked.
func (a *App) hooks(workspace string) []hookfile.Hook {
	store := a.Config.Trust()
	store.Workspace = workspace
	return store.Hooks()
}

func (a *App) listHooks(workspace string) (listed []events.Hook) {
	for _, hook := range a.hooks(workspace) {
		hook.Name = a.secrets.Mask(hook.Name)
		listed = append(listed, hook.Hook)
	}
	return listed
}

// EndSessions runs the SessionEnd hooks before the process exits, and returns the events of their results.
func (a *App) EndSessions() []events.Event {
	if a.running == nil {
		return nil
	}
	return a.running.EndSessions(context.Background())
}
