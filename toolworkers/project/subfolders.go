package project

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace"
)

// These bound the search of a command for paths.
const (
	maxSearched = 64 << 10
	maxWords    = 200
	maxBases    = 8
)

// Reached returns the paths that a call names. Those of a command, or of another program's input, are guessed from its words.
func Reached(root string, effects events.Effects, input []byte) []string {
	paths := slices.Concat(effects.Reads, effects.Writes)
	searched := effects.Command
	if effects.External {
		searched += " " + string(input)
	}
	searched = text.Head(searched, maxSearched)
	words := strings.FieldsFunc(searched, func(r rune) bool { return strings.ContainsRune(" \t\n\"'`;|&<>()=,:{}\\", r) })
	for _, quote := range []string{`"`, "'"} { // a quoted path may have spaces
		for at, part := range strings.Split(searched, quote) {
			if at%2 == 1 && strings.Contains(part, " ") && !strings.Contains(part, "\n") {
				words = append(words, part)
			}
		}
	}
	bases := []string{root}
	for at, word := range words {
		changesFolder := at > 0 && slices.Contains([]string{"cd", "pushd", "-C"}, words[at-1])
		if word[0] == '-' || len(paths) > maxWords && !changesFolder && !strings.Contains(word, "/") {
			continue
		}
		for _, base := range bases {
			paths = append(paths, workspace.Abs(base, word))
			if changesFolder && len(bases) < maxBases {
				bases = append(bases, workspace.Abs(base, word))
			}
		}
	}
	return paths
}

// InstructionsAlong names the files of instructions in the subfolders of a workspace that are, or hold, some paths. Outer
// ones come first. Other people's code, such as a dependency, gives no instructions.
func InstructionsAlong(root string, paths []string) (files []string) {
	isFolder := map[string]bool{}
	for _, path := range paths {
		path = workspace.Rel(root, filepath.Clean(workspace.Abs(root, path)))
		if !filepath.IsLocal(path) || path == "." {
			continue
		}
		folder := ""
		for name := range strings.SplitSeq(path, "/") {
			folder = filepath.Join(folder, name)
			if _, seen := isFolder[folder]; !seen {
				isFolder[folder] = !slices.Contains([]string{".git", "node_modules", "vendor", "site-packages"}, name) &&
					appendInstructions(&files, root, folder)
			}
			if !isFolder[folder] {
				break
			}
		}
	}
	return files
}

// appendInstructions reports whether there is such a folder. It wants the names in capitals, since docs/agents.md is
// a page about agents, and it lists the folder only to tell the two apart where the file system does not.
func appendInstructions(files *[]string, root, folder string) bool {
	at := filepath.Join(root, folder)
	if info, err := os.Stat(at); err != nil || !info.IsDir() {
		return false
	}
	take := func(name string) bool {
		if _, err := os.Lstat(filepath.Join(at, name)); err != nil {
			return false
		}
		entries, _ := os.ReadDir(at) // a folder that cannot be listed has none
		found := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name && !entry.IsDir() })
		if found {
			*files = append(*files, filepath.Join(folder, name))
		}
		return found
	}
	_ = slices.ContainsFunc(instructionNames[:], take)
	take(localInstructions)
	return true
}

// SubfolderInstructions reads the files that [InstructionsAlong] names, with their imports.
func SubfolderInstructions(root string, paths []string) []protocol.File {
	in := &Instructions{repository: userfile.FromRoot(root)[0]}
	for _, file := range InstructionsAlong(root, paths) {
		in.add(filepath.Join(root, file))
	}
	for i, file := range in.Files {
		if file.Target == "" {
			in.Files[i].Target = file.Path // so that the read rules apply
		}
	}
	return in.Files
}
