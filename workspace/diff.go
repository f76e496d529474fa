package workspace

import (
	"strings"

	"github.com/kamaji/kamaji/workspace/merge"
)

// Diff returns the unified diff of a file, or "" if nothing differs. nil means that there is no file.
func Diff(path string, before, after []byte) string {
	from, to := "a/"+strings.TrimPrefix(path, "/"), "b/"+strings.TrimPrefix(path, "/")
	if before == nil {
		from = "/dev/null"
	}
	if after == nil {
		to = "/dev/null"
	}
	old, changed := string(before), string(after)
	switch {
	case old == changed:
		return ""
	case strings.ContainsRune(old, 0) || strings.ContainsRune(changed, 0):
		return "Binary files " + from + " and " + to + " differ\n"
	}
	return merge.Unified(from, to, old, changed)
}
