package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// Visibility is what a command could see of the home folder. The zero value hides nothing.
type Visibility struct {
	home, workspace string
	// named is the home folder as its variable spells it.
	named string
	// shown has links resolved. What is in private is hidden for another reason.
	shown, private []string
	links          []string // at the top of the workspace
}

// HiddenPaths lists the hidden paths that a text names, each starting with ~. Only those that exist count.
func (s Visibility) HiddenPaths(text string) (paths []string) {
	const maxLookups = 200
	lookups := 0
	separates := func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`‘’“”:;,=()<>[]|&", r) }
	for word := range strings.FieldsFuncSeq(text, separates) {
		path := s.absolute(strings.TrimRight(word, "*?"))
		if path == "" || withinAny(path, s.shown) {
			continue
		}
		lookups++
		if lookups > maxLookups {
			break
		}
		to := resolvePath(path)
		if !to.exists {
			to = resolvePath(strings.TrimSuffix(path, ".")) // the end of a sentence
		}
		if to.exists && workspace.Within(to.path, s.home) && !withinAny(to.path, s.shown) && !withinAny(to.path, s.private) {
			if name := "~" + strings.TrimPrefix(to.path, s.home); !slices.Contains(paths, name) {
				paths = append(paths, name)
			}
		}
	}
	return paths
}

// LinkedPackages returns a text with the paths of the packages that are installed by a
// link or as editable, which an error about a missing module does not name.
func (s Visibility) LinkedPackages() string {
	var named []string
	const python = "*env*/lib/python*/site-packages/"
	for _, pattern := range []string{"node_modules/*", "node_modules/@*/*", python + "*.pth", python + "__editable__*.py"} {
		paths, _ := filepath.Glob(pathglob.Quote(s.workspace) + "/" + pattern) // the patterns are valid
		for _, path := range paths {
			if _, err := os.Readlink(path); err == nil {
				named = append(named, resolvePath(path).path)
			} else if content, err := userfile.Read(path, 1<<16); err == nil {
				named = append(named, content)
			}
		}
	}
	return strings.Join(named, "\n")
}

// absolute returns "" for a word that cannot be a hidden path.
func (s Visibility) absolute(word string) string {
	if s.home == "" {
		return ""
	}
	for _, name := range []string{"~", "$HOME", "${HOME}", s.home, s.named} {
		if workspace.Within(word, name) {
			return filepath.Join(s.home, word[len(name):])
		}
	}
	if strings.HasPrefix(word, "../") {
		return filepath.Join(s.workspace, word)
	}
	// A link at the top of the workspace may lead there.
	if first, _, _ := strings.Cut(word, "/"); slices.Contains(s.links, first) {
		return resolvePath(filepath.Join(s.workspace, word)).path
	}
	return ""
}

func (s policy) visibility(named string, shown, closed []string) Visibility {
	links := topLinks(s.Workspace)
	return Visibility{home: s.home, workspace: s.Workspace, named: filepath.Clean(named), shown: shown, private: closed, links: links}
}

// topLinks lists the names of the links in a folder.
func topLinks(folder string) (names []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			names = append(names, entry.Name())
		}
	}
	return names
}
