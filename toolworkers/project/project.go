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

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/toolworkers/skills/skill"
	"github.com/kamaji/kamaji/workspace/filelinks"
	"github.com/kamaji/kamaji/workspace/secrets"
)

const maxPersonaSize = 64 << 10

// Read gathers a workspace's files, and the user's own from the library's folders.
func Read(library skill.Library, store trust.Store) protocol.Project {
	workspace, found := store.Workspace, PersonasOf(library.ConfigDir, store)
	found.Instructions, _ = instructions(library.ConfigDir, workspace)
	for _, files := range [][]protocol.File{found.Personas, found.Instructions} {
		for i, file := range files {
			if target, linked := filelinks.Target(file.Path); linked && !strings.HasPrefix(file.Path, library.ConfigDir+"/") {
				files[i].Target = target
			}
		}
	}
	found.Skills, found.System = library.Load(workspace).Listing(), runtime.GOOS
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
