package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/workspace/secrets"
)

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
