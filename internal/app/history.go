package app

import (
	"math"

	"github.com/kamaji/kamaji/agents"

	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/history"
	"github.com/kamaji/kamaji/workspace/secrets"
)

func openHistory(c *config.Config, l *ledger.Ledger, masked secrets.Set) *history.History {
	return history.New(history.Options{
		Ledger: l, StateDir: c.StateDir, Secrets: masked, Getenv: c.Getenv, EndTurn: agents.EndTurn,
		Limit: int64(min(c.HistoryMB, math.MaxInt32)) << 20,
	})
}
