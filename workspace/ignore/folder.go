package ignore

import (
	"path/filepath"
	"slices"
	"strings"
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

// MadeAgain reports whether an entry that a pattern excludes was installed or built, so that it is
// no loss. A name that people use too counts only where the folder above is not excluded: data/target may be data.
func MadeAgain(name string, isDir, inExcluded bool) bool {
	if !isDir {
		return slices.Contains(compiledSuffixes, filepath.Ext(name))
	}
	return slices.Contains(toolFolders, name) || filepath.Ext(name) == ".egg-info" || !inExcluded && slices.Contains(buildFolders, name)
}

var (
	toolFolders = strings.Fields(`node_modules bower_components .yarn .pnpm-store .venv .bundle .build DerivedData .gradle .next .nuxt .svelte-kit
		.turbo .parcel-cache .dart_tool .zig-cache zig-out __pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .eggs`)
	buildFolders     = strings.Fields(`venv vendor Pods deps _build target build dist obj coverage htmlcov .cache`)
	compiledSuffixes = strings.Fields(`.pyc .o .class .tsbuildinfo .eslintcache .coverage`)
	// Builds write these too, but a file with one may be the only copy.
	otherSuffixes = strings.Fields(`.egg-info .a .so .dylib .d .test`)
)

// OutputFolders are the names that tools give to dependencies, caches and what they build.
var OutputFolders = slices.Concat(toolFolders, buildFolders)

// IsOutput reports whether a name is one that builds and tests write, if git ignores it too.
func IsOutput(name string) bool {
	suffix := filepath.Ext(name)
	return slices.Contains(OutputFolders, name) || slices.Contains(compiledSuffixes, suffix) || slices.Contains(otherSuffixes, suffix)
}
