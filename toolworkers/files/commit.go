package files

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/kamaji/kamaji/workspace"
)

func (d *draft) write(root string) error {
	switch {
	case d.action == appending:
		return workspace.Append(root, d.old.path, d.added)
	case d.afterHash() == d.old.version:
		return nil // a new modification time would set off builds
	case d.action == deleting:
		return workspace.Remove(root, d.old.path)
	case d.movedFrom != nil:
		return workspace.Put(root, d.old.path, bytes.NewReader(d.after), d.movedFrom.info.Mode)
	}
	return workspace.WriteFile(root, d.old.path, d.after)
}

// writeAll makes every change or, if one fails, takes the others back. Deletions
// come last, so that a crash leaves the source of an unfinished move in place.
func writeAll(root string, drafts []*draft) error {
	deletes := func(d *draft) bool { return d.action == deleting }
	keeps := func(d *draft) bool { return !deletes(d) }
	ordered := slices.Concat(slices.DeleteFunc(slices.Clone(drafts), deletes), slices.DeleteFunc(slices.Clone(drafts), keeps))
	var folders []string
	for i, d := range ordered {
		folders = append(folders, missingFolders(root, d.old.path)...)
		if err := d.write(root); err != nil {
			return rollBack(root, ordered[:i+1], folders, err)
		}
	}
	return nil
}

// missingFolders lists the folders that writing a file would make, outermost first.
func missingFolders(root, path string) []string {
	folder := filepath.Dir(path)
	if _, err := workspace.Stat(root, folder); folder == path || !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return append(missingFolders(root, folder), folder)
}

func rollBack(root string, begun []*draft, folders []string, cause error) error {
	var failures []error
	for _, d := range slices.Backward(begun) {
		if err := d.old.restore(root); err != nil {
			failures = append(failures, err)
		}
	}
	for _, folder := range slices.Backward(folders) {
		if info, err := workspace.Stat(root, folder); err == nil && info.Mode.IsDir() {
			_ = workspace.Remove(root, folder) // it stays if someone else has used it
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("%w. The patch is partly applied, since these could not be put back; `kamaji undo` can do that later:\n%w", cause, errors.Join(failures...))
	}
	return fmt.Errorf("%w. No file was changed", cause)
}

func (o *original) restore(root string) error {
	if !o.exists {
		if info, err := workspace.Stat(root, o.path); err == nil && info.Mode.IsRegular() {
			return workspace.Remove(root, o.path)
		}
		return nil
	}
	if now, err := workspace.Hash(root, o.path); err == nil && now == o.version {
		return nil
	}
	return workspace.Put(root, o.path, bytes.NewReader(o.content), o.info.Mode)
}
