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
// One that does not exist yet counts, since an agent could create it. It cannot know what those go on to run.
func (h Hook) Scripts(workspace string) (scripts []Script) {
	line := strings.NewReplacer(`"`, "", "'", "", "${CLAUDE_PROJECT_DIR}", ".", "$CLAUDE_PROJECT_DIR", ".", workspace, ".").
		Replace(strings.Join(append([]string{h.Command}, h.Args...), " "))
	interpreters := strings.Fields("sh bash zsh source . python python3 node deno bun tsx ruby perl php uv go")
	for command := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(";&|()`\n", r) }) {
		interpreted := false
		words := strings.Fields(command)
		for len(words) > 0 && slices.Contains(strings.Fields("if then else do exec {"), words[0]) {
			words = words[1:]
		}
		for at, word := range words {
			info, err := os.Stat(filepath.Join(workspace, word))
			if err != nil && isPlainPath(word) && (at == 0 && strings.Contains(word, "/") || interpreted && isScriptName(word)) {
				scripts = append(scripts, Script{Path: filepath.Clean(word), OfWorkspace: h.InWorkspace})
				break
			}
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

func isPlainPath(word string) bool {
	return filepath.IsLocal(word) && !strings.ContainsAny(word, `$~=<>*:\`) && !strings.HasSuffix(word, "/")
}

func isScriptName(word string) bool {
	return slices.Contains(strings.Fields(".sh .bash .zsh .py .js .mjs .cjs .ts .rb .pl .php .go"), filepath.Ext(word))
}

// Env returns the variables that a hook is given. With no script, Python imports from the current folder first, so a json.py
// that the agent wrote would run with the rights of the user's own hook. Tests need that folder, and run its code anyway.
func (h Hook) Env(workspace string) []string {
	env := []string{"CLAUDE_PROJECT_DIR=" + workspace}
	words := append(strings.Fields(h.Command), h.Args...)
	for at := 1; at < len(words) && !h.InWorkspace; at++ {
		module := words[at] == "-m" && !slices.Contains(words, "pytest") && !slices.Contains(words, "unittest")
		inline := module || words[at] == "-c" || words[at] == "-" || strings.HasPrefix(words[at], "<<")
		if inline && strings.HasSuffix(strings.TrimRight(words[at-1], "0123456789."), "python") {
			return append(env, "PYTHONSAFEPATH=1")
		}
	}
	return env
}
