package trust

import (
	"slices"

	"github.com/kamaji/kamaji/permissions/hookfile"
)

// HookFile is a hooks.json or one of Claude Code's settings files. Its status is that of its hooks: deny rules need no trust.
type HookFile struct {
	hookfile.File
	Status Status
}

// HookFiles reads the files that exist.
func (s Store) HookFiles() (files []HookFile) {
	for _, source := range hookfile.Sources(s.ConfigDir, s.Home, s.Workspace) {
		file, found := hookfile.Read(source)
		switch {
		case !found:
		case file.NeedsTrust() && file.Section != nil:
			files = append(files, HookFile{file, s.statusOf(file.Name, file.Section)})
		default:
			files = append(files, HookFile{file, Trusted})
		}
	}
	return files
}

// Hooks returns the hooks that may run.
func (s Store) Hooks() (hooks []hookfile.Hook) {
	files := slices.DeleteFunc(s.HookFiles(), func(file HookFile) bool { return file.Status != Trusted })
	disabled := slices.ContainsFunc(files, func(file HookFile) bool { return file.DisablesHooks })
	for _, file := range files {
		if !disabled || !file.Claude {
			hooks = append(hooks, file.Hooks...)
		}
	}
	return hooks
}

// HookSections returns, of each file that needs trust for its hooks, the part that does.
func HookSections(files []HookFile) (sections []File) {
	for _, file := range files {
		if file.NeedsTrust() && file.Section != nil {
			sections = append(sections, File{Name: file.Name, Status: file.Status, Content: file.Section, Hooks: true})
		}
	}
	return sections
}
