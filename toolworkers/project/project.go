// Package project reads what users have written for the agents of a workspace.
package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/toolworkers/skills/skill"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/secrets"
)

const maxPersonaSize = 64 << 10

// Read gathers a workspace's files, and the user's own from the library's folders.
func Read(library skill.Library, store trust.Store) protocol.Project {
	workspace := store.Workspace
	found := PersonasOf(library.ConfigDir, store)
	found.Instructions, _ = instructions(library.ConfigDir, workspace)
	for _, files := range [][]protocol.File{found.Personas, found.Instructions} {
		for i, file := range files {
			if target, linked := filelinks.Target(file.Path); linked && !strings.HasPrefix(file.Path, library.ConfigDir+"/") {
				files[i].Target = target
			}
		}
	}
	found.Skills = library.Load(workspace).Listing()
	found.System = runtime.GOOS
	return found
}

// PersonasOf reads just the user's personas, then the workspace's.
func PersonasOf(configDir string, store trust.Store) (found protocol.Project) {
	users, own := filepath.Join(configDir, "agents"), filepath.Join(store.Workspace, trust.PersonasFolder)
	for _, folder := range slices.Compact([]string{users, own}) {
		files, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			found.Unlisted = append(found.Unlisted, err.Error())
		}
		for _, file := range files {
			if strings.EqualFold(filepath.Ext(file.Name()), ".md") && !strings.HasPrefix(file.Name(), ".") {
				path := filepath.Join(folder, file.Name())
				content, err := secrets.ReadForModel(path, maxPersonaSize)
				persona := fileOf(path, userfile.Decode(content), err)
				persona.Untrusted = folder != users && !store.Trusts(trust.PersonasFolder+"/"+file.Name(), content)
				found.Personas = append(found.Personas, persona)
			}
		}
	}
	return found
}

func fileOf(path, content string, err error) protocol.File {
	if err != nil {
		return protocol.File{Path: path, Problem: err.Error()}
	}
	return protocol.File{Path: path, Text: content}
}

const maxInstructionsSize = 256 << 10

// instructions reads the user's AGENTS.md, then that of each folder from the
// repository's root down to the workspace.
func instructions(userDir, workspace string) (all []protocol.File, skipped []string) {
	folders := userfile.FromRoot(workspace)
	for i, folder := range slices.Concat([]string{userDir}, folders) {
		path := instructionsIn(folder)
		if path == "" || i > 0 && !userfile.Within(folders[0], path) {
			continue
		}
		saved, err := secrets.ReadForModel(path, maxInstructionsSize)
		if errors.As(err, &secrets.LinkError{}) {
			skipped = append(skipped, userfile.Skipped(path, err))
			continue
		}
		if content := strings.TrimSpace(userfile.Decode(saved)); content != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
			all = append(all, fileOf(path, content, err))
		}
	}
	return all, skipped
}

// SkippedInstructions says which instructions are not used because they link to a secret file.
func SkippedInstructions(userDir, workspace string) []string {
	_, skipped := instructions(userDir, workspace)
	return skipped
}

func instructionsIn(folder string) string {
	entries, _ := os.ReadDir(folder) // a folder that cannot be listed has none
	for _, wanted := range []string{"AGENTS.md", "CLAUDE.md"} {
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), wanted) && !entry.IsDir() {
				return filepath.Join(folder, entry.Name())
			}
		}
	}
	return ""
}

const maxNamed = 3

// NamedFiles returns the first few of a workspace's files that a prompt names. Those with an @ are [Attachments].
func NamedFiles(root, prompt string, hidden func(path string) bool) (named []protocol.NamedFile) {
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'`,;:?!()[]<>", r) }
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
