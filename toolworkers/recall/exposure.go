package recall

import (
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
)

// showedHidden reports whether a past call read a file that is hidden today: its
// effects or its command name one, or its output quotes one as a search or a diff does.
func showedHidden(root string, hidden func(path string) bool, effects events.Effects, result events.ToolFinished) bool {
	isHidden := func(name string) bool {
		if name = path.Clean(name); path.IsAbs(name) {
			name = workspace.Rel(root, name)
		}
		return name != "." && hidden(name)
	}
	words := strings.FieldsFunc(effects.Command, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`;|&<>()=:", r) })
	if slices.ContainsFunc(effects.Reads, isHidden) || slices.ContainsFunc(words, isHidden) || result.Diff != "" && slices.ContainsFunc(effects.Writes, isHidden) {
		return true
	}
	if len(effects.Reads) == 0 && effects.Command == "" {
		return false
	}
	for line := range strings.Lines(result.Output) {
		if name := quotedFile(line); name != "" && isHidden(name) {
			return true
		}
	}
	return false
}

// quotedFile returns the file that a line of a search or a diff says it is from, if any.
func quotedFile(line string) string {
	for _, header := range []string{"+++ b/", "--- a/"} {
		if name, ok := strings.CutPrefix(line, header); ok {
			return strings.TrimSpace(name)
		}
	}
	const maxPath = 1024
	if name, _, ok := strings.Cut(line, ":"); ok && len(name) <= maxPath && !strings.HasPrefix(name, " ") {
		return name
	}
	return ""
}
