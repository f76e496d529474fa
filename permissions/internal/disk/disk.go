// Package disk is the read-only view of the files that a call is judged against.
package disk

import (
	"errors"
	"io/fs"
	"path"
	"strings"
	"syscall"
)

// View names files as effects do: relative to the workspace if inside it.
type View struct {
	Root      fs.FS  // the whole file system
	Workspace string // absolute, with links resolved
	Home      string
	Git       Git
}

const (
	maxLinks   = 40
	maxEntries = 500_000
)

func (v View) Abs(file string) string {
	if path.IsAbs(file) {
		return file
	}
	return path.Join(v.Workspace, file)
}

func (v View) inRoot(file string) string { return path.Clean("." + v.Abs(file)) }

// Resolve follows a name from a resolved folder as the kernel would, so that
// link/.. is the parent of the link's target. The file need not exist.
func (v View) Resolve(folder, name string) (string, error) {
	current := v.Abs(folder)
	for links := 0; name != ""; {
		if path.IsAbs(name) {
			current = "/"
		}
		var next string
		next, name, _ = strings.Cut(strings.TrimLeft(name, "/"), "/")
		name = strings.TrimLeft(name, "/")
		parent := current
		current = path.Join(current, next)
		if current == "/proc" || current == "/dev" && !strings.HasPrefix(name, "shm/") {
			return "", errors.New("it means something else to each process")
		}
		info, err := fs.Lstat(v.Root, v.inRoot(current))
		if absent(err) || err == nil && info.Mode()&fs.ModeSymlink == 0 {
			continue
		}
		target, err := fs.ReadLink(v.Root, v.inRoot(current))
		links++
		if err != nil || links > maxLinks {
			return "", errors.New("it cannot be followed")
		}
		current = parent
		name = target + "/" + name
	}
	return v.Rel(current), nil
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG)
}

func (v View) Exists(file string) bool {
	_, err := fs.Lstat(v.Root, v.inRoot(file))
	return err == nil
}

func (v View) IsFolder(file string) bool {
	info, err := fs.Stat(v.Root, v.inRoot(file))
	return err == nil && info.IsDir() && info.Mode()&0o100 != 0
}

// List returns a folder's entries. A folder that is absent or unreadable has none,
// as a command would find too.
func (v View) List(folder string) ([]fs.DirEntry, error) {
	if !v.IsFolder(folder) && fs.ValidPath(v.inRoot(folder)) { // opening a FIFO would block
		return nil, nil
	}
	entries, err := fs.ReadDir(v.Root, v.inRoot(folder))
	if absent(err) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return entries, err
}

// Walk visits what is under a folder, without following links. It enters the
// folders for which visit returns true, and fails if it cannot see all of them.
func (v View) Walk(folder string, visit func(file string, entry fs.DirEntry) bool) error {
	seen := 0
	for queue := []string{folder}; len(queue) > 0; queue = queue[1:] {
		entries, err := v.List(queue[0])
		seen += len(entries)
		if err != nil || seen > maxEntries {
			return errors.New("it is too large or too odd to look through")
		}
		for _, entry := range entries {
			file := path.Join(queue[0], entry.Name())
			if visit(file, entry) && entry.IsDir() {
				queue = append(queue, file)
			}
		}
	}
	return nil
}
