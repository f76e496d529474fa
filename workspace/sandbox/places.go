package sandbox

import (
	"path/filepath"
	"slices"
	"strings"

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
			return rest == "" && base != r.Workspace && within(r.Workspace, base) && withinAny(base, private)
		})
	}
	r.Unreadable, r.Unwritable = drop(r.Unreadable), drop(r.Unwritable)
	return r
}

// within reports whether a clean, absolute path is a folder or is under it.
func within(path, folder string) bool {
	rest, ok := strings.CutPrefix(path, folder)
	return ok && (rest == "" || rest[0] == '/' || folder == "/")
}

func withinAny(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return within(path, folder) })
}

func sorted(paths []string) []string {
	slices.Sort(paths)
	return slices.Compact(paths)
}
