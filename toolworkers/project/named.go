package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace"
)

const maxNamed = 3

// NamedFiles returns the first few of a workspace's files that a prompt names.
func NamedFiles(root, prompt string, hidden func(path string) bool) (named []protocol.NamedFile) {
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`@,;:?!()[]<>", r) }
	for word := range strings.FieldsFuncSeq(prompt, separates) {
		word = strings.TrimRight(word, ".")
		if !strings.ContainsAny(word, "./") || len(named) == maxNamed {
			continue
		}
		path, err := workspace.Resolve(root, word)
		if err != nil || !filepath.IsLocal(path) || hidden(path) {
			continue
		}
		if info, err := os.Stat(filepath.Join(root, path)); err == nil && info.Mode().IsRegular() {
			if file := (protocol.NamedFile{Path: path, Size: info.Size()}); !slices.Contains(named, file) {
				named = append(named, file)
			}
		}
	}
	return named
}
