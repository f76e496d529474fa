package app

import (
	"context"
	"path/filepath"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/config"
)

// OpenBeside opens another App in a process that has one, for another workspace or session. It never hosts
// the bus, so closing it disturbs no other, and only the first has to give the bus up for a suspend.
func (a *App) OpenBeside(ctx context.Context, c *config.Config) (*App, error) {
	if a.Bus.External() {
		return Open(ctx, c)
	}
	b, err := bus.OpenClient(filepath.Join(c.StateDir, "bus"))
	if err != nil {
		return nil, err
	}
	return openOn(ctx, c, b, c.StateDir)
}
