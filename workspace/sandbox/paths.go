package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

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
	return sorted(folders)
}

// withoutPrivate drops the patterns that name a private folder which contains the workspace. That folder is still
// hidden, except for the workspace.
func (r Rules) withoutPrivate(private []string) Rules {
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

// resolvedPath is where a path leads, and by which steps.
type resolvedPath struct {
	path   string // with no link in it
	mode   fs.FileMode
	exists bool
	// blocked is set if resolving stops at a file or an unreadable folder, which path then names. A command must not be
	// able to remove that obstacle.
	blocked bool
	steps   []string // every folder and link on the way
	links   []link
	// missing is the part that could not be resolved.
	missing string
}

type link struct{ path, target string }

func resolvePath(path string) (to resolvedPath) {
	const maxLinks = 40
	to.path = "/"
	for names, links := strings.Split(path, "/"), 0; len(names) > 0; {
		next := filepath.Join(to.path, names[0])
		names = names[1:]
		if next == to.path {
			continue
		}
		info, err := os.Lstat(next)
		if err != nil {
			to.blocked = errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)
			to.missing = filepath.Join(filepath.Base(next), filepath.Join(names...))
			return to
		}
		to.steps = append(to.steps, next)
		if info.Mode()&fs.ModeSymlink == 0 {
			to.path, to.mode = next, info.Mode()
			continue
		}
		target, err := os.Readlink(next)
		links++
		if err != nil || links > maxLinks {
			return resolvedPath{}
		}
		to.links = append(to.links, link{next, target})
		names = append(strings.Split(target, "/"), names...)
		if filepath.IsAbs(target) {
			to.path = "/"
		}
	}
	to.exists = true
	return to
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
