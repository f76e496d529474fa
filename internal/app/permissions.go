package app

import (
	"github.com/kamaji/kamaji/permissions"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

func (a *App) permissions(services Services) permissions.Options {
	return permissions.Options{
		Bus: a.Bus, Attended: services.Attended,
		ConfigDir: a.Config.ConfigDir, StateDir: a.Config.StateDir, Home: a.Config.Getenv("HOME"), Credentials: a.Config.CredentialFiles(),
		CanSandbox: func() bool { return sandbox.Probe().Available },
	}
}
