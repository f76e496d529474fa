package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// usualOutput are the names that build tools give to what they make.
var usualOutput = strings.Fields(`__pycache__ .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .coverage .gradle .cache
	node_modules target build dist coverage`)

// ignoring is git's view of one folder of a work tree.
type ignoring struct {
	folder   string
	rules    *ignore.Rules
	excluded bool // with all that is in it, but for what git tracks
	getenv   func(string) string
}

func (o Options) ignoring(top string) ignoring {
	return ignoring{getenv: func(name string) string { return o.Environ[name] }}.at(top)
}

func (g ignoring) at(folder string) ignoring {
	content, _ := userfile.ReadBytes(filepath.Join(folder, ignore.FileName), ignore.MaxSize) // git too goes on without it
	g.folder, g.rules = folder, g.rules.Repository(folder, g.getenv).With(folder, content)
	return g
}

func (g ignoring) enter(name string) ignoring {
	path := filepath.Join(g.folder, name)
	g.excluded = g.excluded || g.rules.Ignores(path, true)
	return g.at(path)
}

func (g ignoring) ignores(name string, isDir bool) bool {
	path := filepath.Join(g.folder, name)
	return name != ".git" && (g.excluded || g.rules.Ignores(path, isDir)) && !g.rules.Tracks(path, isDir)
}

// outputs lists the ignored paths near the top of a work tree, and the ignored ones among
// the usual names. It is for where a command cannot be given a draft to write to.
func (g ignoring) outputs(depth int) (paths []string) {
	entries, _ := os.ReadDir(g.folder)
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !entry.IsDir() || name == ".git":
		case g.ignores(name, true):
			paths = append(paths, filepath.Join(g.folder, name))
		case depth > 1:
			paths = append(paths, g.enter(name).outputs(depth-1)...)
		}
	}
	for _, name := range usualOutput {
		if path := filepath.Join(g.folder, name); g.ignores(name, true) && !exists(path) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// outputDepth is how many levels of a work tree are looked through for outputs.
const outputDepth = 3
