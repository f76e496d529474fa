package history

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

// Verify checks all that the snapshots of a workspace hold, or those of every workspace
// for "". It returns a fault for each that it has healed, or that has lost something.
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
	healed, err := s.Scanner.Verify(ctx)
	return describeDamage(s.Root, healed, s.Store.Losses()), err
}

func describeDamage(workspace string, healed int, losses snapshot.Losses) string {
	var parts []string
	for _, cause := range losses.Emptied {
		parts = append(parts, "were all lost, since "+cause)
	}
	if damaged := healed + losses.Objects; damaged > 0 {
		parts = append(parts, fmt.Sprintf("were damaged in %d of their objects: %d stored again from the workspace, %d dropped", damaged, healed, losses.Objects))
	}
	if len(parts) == 0 {
		return ""
	}
	fault := "the snapshots of " + workspace + " " + strings.Join(parts, ", and ")
	if losses.Any() {
		fault += "; the undo of a large or protected file, `fork --dir` or `replay --execute` may need what is lost, and will say so. To accept the loss, delete " + losses.File
	}
	return fault
}
