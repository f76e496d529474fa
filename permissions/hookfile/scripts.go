package hookfile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Script is a file that decides what a hook does.
type Script struct {
	Path string // relative to the workspace, if it is inside
	// OfWorkspace is set if the hook is the workspace's too.
	OfWorkspace bool
}

// Scripts finds the workspace's files that a hook's command names as a program, or as an interpreter's script.
// It cannot know what those go on to run.
func (h Hook) Scripts(workspace string) (scripts []Script) {
	line := strings.NewReplacer(`"`, "", "'", "", "${CLAUDE_PROJECT_DIR}", ".", "$CLAUDE_PROJECT_DIR", ".", workspace, ".").
		Replace(strings.Join(append([]string{h.Command}, h.Args...), " "))
	interpreters := strings.Fields("sh bash zsh source . python python3 node deno bun tsx ruby perl php uv go")
	for command := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(";&|()`\n", r) }) {
		interpreted := false
		for word := range strings.FieldsSeq(command) {
			info, err := os.Stat(filepath.Join(workspace, word))
			if err == nil && filepath.IsLocal(word) && info.Mode().IsRegular() && (interpreted || info.Mode()&0o111 != 0) {
				scripts = append(scripts, Script{Path: filepath.Clean(word), OfWorkspace: h.InWorkspace})
				target, _ := filepath.EvalSymlinks(filepath.Join(workspace, word)) // it has just been found
				if inside, found := strings.CutPrefix(target, workspace+"/"); found && inside != filepath.Clean(word) {
					scripts = append(scripts, Script{Path: inside, OfWorkspace: h.InWorkspace})
				}
				break
			}
			interpreted = interpreted || slices.Contains(interpreters, filepath.Base(word))
		}
	}
	return scripts
}
