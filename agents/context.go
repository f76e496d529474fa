package agents

import (
	"context"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

func (s *Service) describeContext(ctx context.Context, session string) (protocol.Context, error) {
	var fold loop.ContextFold
	err := s.Ledger.Read(ctx, ledger.Session(session), func(commit ledger.Commit) error {
		for _, event := range commit.Events {
			fold.Apply(event)
		}
		return nil
	})
	return fold.Context(), err
}
