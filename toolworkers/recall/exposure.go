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
func showedHidden(root, folder string, hidden func(path string) bool, effects events.Effects, result events.ToolFinished) bool {
	isHidden := func(name string) bool {
		name = pathFrom(root, folder, name)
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

// pathFrom returns a path that is relative to a folder as it is from the workspace.
func pathFrom(root, folder, name string) string {
	return workspace.Rel(root, workspace.Abs(workspace.Abs(root, folder), path.Clean(name)))
}

// seenFrom returns a call that was made in another folder as if it were made in the workspace.
func seenFrom(root, folder string, past events.PermissionDecided) events.PermissionDecided {
	if folder == "." {
		return past
	}
	for _, paths := range [...]*[]string{&past.Effects.Reads, &past.Effects.Writes} {
		*paths = slices.Clone(*paths)
		for i, name := range *paths {
			(*paths)[i] = pathFrom(root, folder, name)
		}
	}
	if past.Effects.Command != "" {
		past.Effects.Command = "cd '" + strings.ReplaceAll(workspace.Abs(root, folder), "'", `'\''`) + "' && {\n" + past.Effects.Command + "\n}"
	}
	past.Confinement.Unreadable = nil // those patterns meant other files there
	return past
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
