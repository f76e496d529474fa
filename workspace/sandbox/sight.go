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

// Sight is what a command could see of the home folder. The zero Sight hides nothing.
type Sight struct {
	home, workspace string
	// named is the home folder as its variable spells it.
	named string
	// shown has links resolved. What is in closed is hidden for another reason.
	shown, closed []string
	links         []string // at the top of the workspace
}

// Missed lists the hidden paths that a text names, each starting with ~. Only those that exist count.
func (s Sight) Missed(text string) (paths []string) {
	const maxLooks = 200
	looks := 0
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`‘’“”:;,=()<>[]|&", r) }) {
		path := s.absolute(strings.TrimRight(word, "*?"))
		if path == "" || withinAny(path, s.shown) {
			continue
		}
		looks++
		if looks > maxLooks {
			break
		}
		to := trace(path)
		if !to.exists {
			to = trace(strings.TrimSuffix(path, ".")) // the end of a sentence
		}
		if to.exists && workspace.Within(to.path, s.home) && !withinAny(to.path, s.shown) && !withinAny(to.path, s.closed) {
			if name := "~" + strings.TrimPrefix(to.path, s.home); !slices.Contains(paths, name) {
				paths = append(paths, name)
			}
		}
	}
	return paths
}

// LinkedPackages returns a text with the paths of the packages that are installed by a
// link or as editable, which an error about a missing module does not name.
func (s Sight) LinkedPackages() string {
	var named []string
	for _, pattern := range []string{"node_modules/*", "node_modules/@*/*", "*env*/lib/python*/site-packages/*.pth", "*env*/lib/python*/site-packages/__editable__*.py"} {
		paths, _ := filepath.Glob(pathglob.Quote(s.workspace) + "/" + pattern) // the patterns are sound
		for _, path := range paths {
			if _, err := os.Readlink(path); err == nil {
				named = append(named, trace(path).path)
			} else if content, err := userfile.Read(path, 1<<16); err == nil {
				named = append(named, content)
			}
		}
	}
	return strings.Join(named, "\n")
}

// absolute returns "" for a word that cannot be a hidden path.
func (s Sight) absolute(word string) string {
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
		return trace(filepath.Join(s.workspace, word)).path
	}
	return ""
}

func (s site) sight(named string, shown, closed []string) Sight {
	return Sight{home: s.home, workspace: s.Workspace, named: filepath.Clean(named), shown: shown, closed: closed, links: topLinks(s.Workspace)}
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
