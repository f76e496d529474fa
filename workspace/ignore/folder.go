package ignore

import (
	"path/filepath"
)

// Folder is git's view of one folder of a work tree, for a walk that goes down a name at a time.
type Folder struct {
	Path     string
	rules    *Rules
	excluded bool // with all that is in it, but for what git tracks
	getenv   func(string) string
}

// Open returns the view of a workspace.
func Open(workspace string, getenv func(string) string) Folder {
	return Folder{rules: Above(workspace, workspace, getenv), getenv: getenv}.at(workspace)
}

func (f Folder) at(path string) Folder {
	f.Path, f.rules = path, f.rules.Repository(path, f.getenv).With(path, read(filepath.Join(path, FileName)))
	return f
}

// Enter returns the view of a folder in this one, which need not exist.
func (f Folder) Enter(name string) Folder {
	path := filepath.Join(f.Path, name)
	f.excluded = f.excluded || f.rules.Ignores(path, true)
	return f.at(path)
}

// Excluded reports whether a pattern excludes the folder, or one above it.
func (f Folder) Excluded() bool { return f.excluded }

// Ignores reports whether git ignores an entry, and tracks nothing of it.
func (f Folder) Ignores(name string, isDir bool) bool {
	path := filepath.Join(f.Path, name)
	return name != ".git" && (f.excluded || f.rules.Ignores(path, isDir)) && !f.rules.Tracks(path, isDir)
}
