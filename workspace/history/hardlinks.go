package history

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/kamaji/kamaji/workspace"
)

// Rewrite is Change for each name that a file has in the workspace.
// shared tells that it is opened as a database is, which others may write meanwhile.
func (r *Recorder) Rewrite(absolute string, shared bool) error {
	err := r.Change(absolute)
	if shared {
		r.mu.Lock()
		if write := r.pending[workspace.Rel(r.site.Root, absolute)]; write != nil {
			write.shared = true
		}
		r.mu.Unlock()
	}
	inode, linked := linkedInode(absolute)
	if !linked || r.isLeftOut(absolute) {
		return err
	}
	r.mu.Lock()
	all := r.linked
	r.mu.Unlock()
	if all[inode] == nil {
		all = r.findLinked()
		r.mu.Lock()
		r.linked = all
		r.mu.Unlock()
	}
	for _, name := range all[inode] {
		err = errors.Join(err, r.Change(name))
	}
	return err
}

// linkedInode reports whether a path is one of several names of a file.
func linkedInode(absolute string) (inode uint64, linked bool) {
	var stat syscall.Stat_t
	err := syscall.Lstat(absolute, &stat)
	return stat.Ino, err == nil && stat.Mode&syscall.S_IFMT == syscall.S_IFREG && stat.Nlink > 1
}

// findLinked walks the workspace, since nothing else tells a file's other names.
func (r *Recorder) findLinked() map[uint64][]string {
	all := map[uint64][]string{}
	_ = filepath.WalkDir(r.site.Root, func(absolute string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && absolute != r.site.Root && r.isLeftOut(absolute) {
			return fs.SkipDir
		}
		if inode, linked := linkedInode(absolute); linked {
			all[inode] = append(all[inode], absolute)
		}
		return nil
	})
	return all
}
