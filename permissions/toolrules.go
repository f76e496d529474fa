package permissions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
)

// checkToolRules refuses a deny rule that names no tool, since what it was meant to
// deny would be allowed.
func (s *service) checkToolRules(ctx context.Context, standing protocol.Standing, lasting []rule.Entry) error {
	entries, _ := rule.ParseAll(rule.Deny, "a flag or the config", standing.Rights.Deny) // the policy reports those that are malformed
	entries = slices.DeleteFunc(append(entries, lasting...), func(entry rule.Entry) bool { return entry.Action != rule.Deny || entry.Rule.Kind != rule.Tool })
	if len(entries) == 0 {
		return nil
	}
	query := protocol.ToolQuery{Workspace: standing.Project()}
	for _, entry := range entries {
		query.Names = append(query.Names, entry.Rule.String())
	}
	problems, err := protocol.CheckToolNames.Call(ctx, s.Bus, query)
	if errors.Is(err, bus.ErrGone) {
		return nil // with no workers, no tool can run
	}
	for i, problem := range problems {
		if problem != "" {
			err = errors.Join(err, bus.InvalidError{Err: fmt.Errorf("%s: the deny rule %s", entries[i].Source, problem)})
		}
	}
	return err
}
