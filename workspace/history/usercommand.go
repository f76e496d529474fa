package history

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

// WatchUser keeps a command of the user's from being credited to an agent's command that is running outside
// the sandbox. Call end when it has run. Only the files that it names are known to be its work: any other
// change may be the agent's, and stays inferred, as it does if a scan fails.
func (h *History) WatchUser(ctx context.Context, workspace, command string) (end func()) {
	if len(names(filepath.Join(h.site(workspace).dir, runningDir))) == 0 {
		return func() {}
	}
	scan := func(use func(*site, *snapshot.Tree)) {
		s, err := h.lock(ctx, workspace)
		if err != nil {
			return
		}
		defer s.unlock()
		if tree, err := s.Scan(ctx, snapshot.Focus{Ignored: true}); err == nil {
			use(s, tree)
		}
	}
	words := strings.FieldsFunc(command, func(r rune) bool { return strings.ContainsRune(" \t\n/'\"<>|&;()=", r) })
	unnamed := func(change events.FileChange) bool { return !slices.Contains(words, path.Base(change.Path)) }
	end = func() {}
	scan(func(_ *site, before *snapshot.Tree) {
		end = func() {
			scan(func(s *site, after *snapshot.Tree) {
				s.announce("", slices.DeleteFunc(compare(before, after).Changes, unnamed))
			})
		}
	})
	return end
}
