package tool

import "github.com/kamaji/kamaji/internal/process"

// Scope is what the commands that a running call starts are held to.
func (c *Call) Scope() process.Scope {
	return process.Scope{Workspace: c.Workspace, Session: c.Root, Origin: c.Origin, Confinement: c.Confinement, Gate: c.Gate, Recorder: c.Recorder}
}
