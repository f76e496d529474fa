package app

import (
	"context"
	"io"

	"github.com/kamaji/kamaji/consciousness"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

// ServeTracker starts the consciousness tracker alone, until ctx ends.
func (a *App) ServeTracker(ctx context.Context) error {
	return consciousness.Serve(ctx, consciousness.Options{Bus: a.Bus, Ledger: a.Ledger})
}

// Import adds an export to the ledger, and has the tracker read it, so that the
// next session gets its lessons. It is for a process that runs no services.
func (a *App) Import(ctx context.Context, export io.Reader) (ledger.Imported, error) {
	done, err := a.Ledger.Import(ctx, export)
	if err != nil {
		return done, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if a.ServeTracker(ctx) == nil {
		_, _ = protocol.ReadMind.Call(ctx, a.Bus, protocol.MindQuery{}) // any later reading does as well
	}
	protocol.NotifyLedgerChanged(a.Bus)
	return done, nil
}
