package sandbox

import (
	"os"
	"path/filepath"

	"github.com/kamaji/kamaji/workspace/ignore"
)

// outputDepth is how many levels of a work tree are looked through for outputs.
const outputDepth = 3

func (o Options) ignoring(top string) ignore.Folder {
	return ignore.Open(top, o.getenv)
}

// outputs lists the ignored build folders near the top of a work tree, which need not
// exist. It is for where a command cannot be given a draft to write to.
func outputs(folder ignore.Folder, depth int) (paths []string) {
	for _, name := range ignore.OutputFolders {
		if folder.Ignores(name, true) && (depth == outputDepth || exists(filepath.Join(folder.Path, name))) {
			paths = append(paths, filepath.Join(folder.Path, name))
		}
	}
	entries, _ := os.ReadDir(folder.Path)
	for _, entry := range entries {
		if name := entry.Name(); depth > 1 && entry.IsDir() && name != ".git" && !folder.Ignores(name, true) {
			paths = append(paths, outputs(folder.Enter(name), depth-1)...)
		}
	}
	return paths
}
