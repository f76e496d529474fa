package history

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
)

// Verify checks all that the snapshots of a workspace hold, or those of every workspace
// for "". It returns a fault for each with damage, which it has healed or dropped.
func (h *History) Verify(ctx context.Context, workspace string) (faults []string, _ error) {
	sessions, err := h.options.Ledger.Sessions(ctx)
	if err != nil {
		return nil, err
	}
	checked := map[string]bool{}
	for _, session := range sessions {
		key, dir := h.locate(session.Workspace)
		if checked[key] || session.Workspace != cmp.Or(workspace, session.Workspace) || filepath.Base(dir) != key || !exists(dir) {
			continue
		}
		checked[key] = true
		fault, err := h.site(session.Workspace).verify(ctx)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			fault = fmt.Sprintf("the snapshots of %s could not be checked: %v", session.Workspace, err)
		}
		if fault != "" {
			faults = append(faults, fault)
		}
	}
	return faults, nil
}

func (s *site) verify(ctx context.Context) (fault string, _ error) {
	if err := s.Store.Lock(ctx); err != nil {
		return "", err
	}
	defer s.unlock()
	damage, err := s.Scanner.Verify(ctx)
	if err != nil || damage.Healed+damage.Lost == 0 {
		return "", err
	}
	fault = fmt.Sprintf("the snapshots of %s were damaged in %d of their objects: %d stored again from the workspace, %d dropped",
		s.Root, damage.Healed+damage.Lost, damage.Healed, damage.Lost)
	if damage.Lost > 0 {
		fault += "; the undo of a large or protected file, `fork --dir` or `replay --execute` may need one, and will say so"
	}
	return fault, nil
}
