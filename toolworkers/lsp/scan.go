package lsp

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/powernap/pkg/lsp/protocol"

	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

const (
	maxFileSize  = 2 << 20
	maxScanned   = 200_000 // entries of the workspace
	maxImporters = 10
	maxSearched  = 2000 // files that are read to find importers, the nearest first
)

// listing is the state of the files that matter to a server. A scan finds what commands and the user have changed.
type listing struct {
	watched map[string]workspace.Info
	// fixed holds what a running server cannot be told about: which files the sandbox hides, by inode, and
	// which Python packages are installed, by the time of their folder.
	fixed map[string]int64
}

func (s *server) scan(ctx context.Context) (listing, error) {
	found := listing{watched: map[string]workspace.Info{}, fixed: map[string]int64{}}
	var mu sync.Mutex
	scanned := 0
	err := workspace.Walker{Ignored: true, Getenv: s.getenv}.Walk(ctx, s.workspace, ".", func(entry workspace.Entry) error {
		hidden := s.hides(entry.Path)
		watched := entry.Type.IsRegular() && s.language.watches(entry.Name)
		var info workspace.Info
		if hidden || watched {
			info, _ = entry.Stat() // if it has just been removed, the next scan says so
		}
		mu.Lock()
		defer mu.Unlock()
		scanned++
		switch {
		case scanned > maxScanned:
			return errors.New("the workspace has too many files")
		case hidden:
			found.fixed[entry.Path] = int64(info.Inode)
		case watched:
			found.watched[entry.Path] = info
		}
		if hidden || entry.Ignored || entry.Name == "node_modules" || entry.Name == "site-packages" {
			return fs.SkipDir
		}
		return nil
	})
	if environment := s.pythonEnvironment(); environment != "" {
		folders, _ := filepath.Glob(pathglob.Quote(workspace.Abs(s.workspace, environment)) + "/lib/*/site-packages")
		for _, folder := range folders {
			info, _ := workspace.Stat(s.workspace, folder)
			found.fixed[folder] = info.ModTime
		}
	}
	return found, err
}

// pythonEnvironment returns the virtual environment that a Python server should use, if there is one.
func (s *server) pythonEnvironment() string {
	for _, folder := range []string{s.getenv("VIRTUAL_ENV"), ".venv", "venv"} {
		if folder != "" && s.language.handles(".py") {
			if _, err := workspace.Stat(s.workspace, filepath.Join(folder, "pyvenv.cfg")); err == nil {
				return folder
			}
		}
	}
	return ""
}

func (l listing) changesSince(earlier listing) map[string]protocol.FileChangeType {
	changes := map[string]protocol.FileChangeType{}
	for path, info := range l.watched {
		if was, existed := earlier.watched[path]; !existed {
			changes[path] = protocol.Created
		} else if was != info {
			changes[path] = protocol.Changed
		}
	}
	for path := range earlier.watched {
		if _, exists := l.watched[path]; !exists {
			changes[path] = protocol.Deleted
		}
	}
	return changes
}

var errNotText = errors.New("it is not a text file")

func readText(root, path string) (string, error) {
	content, err := workspace.ReadFile(root, path, maxFileSize)
	if err != nil {
		return "", err
	}
	text, encoding := textfile.Decode(content)
	if !encoding.IsText() {
		return "", errNotText
	}
	return text, nil
}

// importers guesses which files import the edited ones, for a server that checks only what is open.
func (s *server) importers(edits []edit) (found []string) {
	var names []string
	for _, e := range edits {
		if e.existed {
			names = append(names, moduleName(filepath.Join(s.root, e.path)))
		}
	}
	if s.language.checksProject || len(names) == 0 {
		return nil
	}
	shared := func(path string) (n int) {
		for n < min(len(path), len(edits[0].path)) && path[n] == edits[0].path[n] {
			n++
		}
		return strings.Count(path[:n], "/")
	}
	files := slices.Sorted(maps.Keys(s.files.watched))
	slices.SortStableFunc(files, func(a, b string) int { return shared(b) - shared(a) })
	for _, path := range files[:min(len(files), maxSearched)] {
		if len(found) < maxImporters && s.language.handles(path) && !touches(edits, path) {
			text, _ := readText(s.workspace, path) // a file that cannot be read imports nothing
			if slices.ContainsFunc(names, func(name string) bool { return imports(text, name) }) {
				found = append(found, path)
			}
		}
	}
	return found
}

func touches(edits []edit, path string) bool {
	return slices.ContainsFunc(edits, func(e edit) bool { return e.path == path })
}

// moduleName is the word by which other files import one.
func moduleName(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	if name == "__init__" || name == "index" || name == "mod" {
		return filepath.Base(filepath.Dir(path))
	}
	return name
}

func imports(text, module string) bool {
	if !strings.Contains(text, module) {
		return false
	}
	for line := range strings.Lines(text) {
		if indexOfWord(line, module) >= 0 {
			for keyword := range strings.FieldsSeq("import from require use using mod include") {
				if indexOfWord(line, keyword) >= 0 {
					return true
				}
			}
		}
	}
	return false
}
