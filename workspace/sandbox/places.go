package sandbox

import (
	"path/filepath"
	"slices"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// private returns Kamaji's own folders, with links resolved.
func (o Options) private() (folders []string) {
	for _, folder := range o.Private {
		if resolved, err := filepath.EvalSymlinks(folder); err == nil && folder != "" {
			folders = append(folders, resolved)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// apartFrom drops the patterns that name a private folder with the workspace in
// it. That folder is closed all the same, but for the workspace.
func (r Rules) apartFrom(private []string) Rules {
	drop := func(patterns []string) []string {
		return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
			base, rest := pathglob.Split(pattern)
			return rest == "" && base != r.Workspace && workspace.Within(r.Workspace, base) && withinAny(base, private)
		})
	}
	r.Unreadable, r.Unwritable = drop(r.Unreadable), drop(r.Unwritable)
	return r
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return workspace.Within(path, folder) })
}

func sorted(paths []string) []string {
	slices.Sort(paths)
	return slices.Compact(paths)
}
