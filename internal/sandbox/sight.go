package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
		if looks++; looks > maxLooks {
			break
		}
		to := trace(path)
		if !to.exists {
			to = trace(strings.TrimSuffix(path, ".")) // the end of a sentence
		}
		if to.exists && within(to.path, s.home) && !withinAny(to.path, s.shown) && !withinAny(to.path, s.closed) {
			if name := "~" + strings.TrimPrefix(to.path, s.home); !slices.Contains(paths, name) {
				paths = append(paths, name)
			}
		}
	}
	return paths
}

// absolute returns "" for a word that cannot be a hidden path.
func (s Sight) absolute(word string) string {
	if s.home == "" {
		return ""
	}
	for _, name := range []string{"~", "$HOME", "${HOME}", s.home, s.named} {
		if within(word, name) {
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
