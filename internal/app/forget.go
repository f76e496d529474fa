package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// Forget erases top-level sessions and their descendants from the disk.
func (a *App) Forget(ctx context.Context, trees []ledger.Family) error {
	roots := make([]string, len(trees))
	for i, tree := range trees {
		roots[i] = tree.Root
	}
	defer protocol.NotifyLedgerChanged(a.Bus)
	defer protocol.Forgotten.Publish(a.Bus, "some", struct{}{})
	return a.Ledger.Forget(ctx, roots, func(sessions []string) error {
		for _, root := range roots {
			a.Ledger.Queue().Withdraw(root)
		}
		return errors.Join(a.forgetSpool(sessions), sandbox.Forget(a.Config.StateDir, sessions), a.History.Forget(ctx, sessions))
	})
}

// forgetSpool removes the output of calls that a crash cut off.
func (a *App) forgetSpool(sessions []string) error {
	dir := filepath.Join(a.Config.StateDir, "spool")
	files, _ := os.ReadDir(dir) // there is no folder until there is output
	var err error
	for _, file := range files {
		for _, session := range sessions {
			if strings.HasPrefix(file.Name(), session) {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, file.Name())))
			}
		}
	}
	return err
}
