package worktree

import (
	"os"
	"path/filepath"

	"github.com/kamaji/kamaji/workspace/ignore"
)

// maxFolders bounds the search for a renamed folder.
const maxFolders = 5000

// foldersByIdentity lists the workspace, the folders above it, and then those of the
// working tree from the top down. The paths are relative to the top.
func foldersByIdentity(top, workspace string) map[string]string {
	found := map[string]string{}
	for folder, _ := filepath.Rel(top, workspace); filepath.IsLocal(folder) && folder != "."; folder = filepath.Dir(folder) {
		found[identity(filepath.Join(top, folder))] = folder
	}
	queue := []string{"."}
	for i := 0; i < len(queue); i++ {
		entries, _ := os.ReadDir(filepath.Join(top, queue[i])) // what cannot be listed is not searched
		for _, entry := range entries {
			if name := entry.Name(); entry.IsDir() && name != ".git" && !ignore.IsOutput(name) && len(queue) < maxFolders {
				folder := filepath.Join(queue[i], name)
				found[identity(filepath.Join(top, folder))], queue = folder, append(queue, folder)
			}
		}
	}
	return found
}
