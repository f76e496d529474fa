package sandbox

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kamaji/kamaji/workspace/ignore"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// overlay is the upper layer that receives a command's writes to a work tree that it may not edit. Bind mounts alone
// cannot let a build create an ignored folder and also stop it from creating a source file beside it.
type overlay struct {
	policy
	upper, tree *os.Root // a background process may still be swapping symlinks
	protected   pathglob.Set
	discarded   []string
}

// keepOutput moves what git ignores from an overlay into the work tree, and returns the absolute paths of other
// changes.
func (s policy) keepOutput(upper string, top ignore.Folder, protected pathglob.Set) []string {
	d := overlay{policy: s, protected: protected}
	var err error
	if d.upper, err = os.OpenRoot(upper); err != nil {
		return nil
	}
	defer d.upper.Close()
	if d.tree, err = os.OpenRoot(top.Path); err != nil {
		return nil
	}
	defer d.tree.Close()
	d.apply(".", top, false)
	return d.discarded
}

// apply moves one folder's ignored entries. quiet stops reports under a new build folder that git does not ignore.
func (d *overlay) apply(folder string, git ignore.Folder, quiet bool) {
	_ = d.upper.Chmod(folder, 0o700) // a folder that stays unreadable is dropped
	entries, _ := fs.ReadDir(d.upper.FS(), folder)
	for _, entry := range entries {
		name, path := filepath.Join(folder, entry.Name()), filepath.Join(git.Path, entry.Name())
		present, err := d.tree.Lstat(name)
		wasDir := err == nil && present.IsDir()
		removed := entry.Type()&fs.ModeCharDevice != 0
		kept := git.Ignores(entry.Name(), entry.IsDir() || removed && wasDir) && !d.protected.Covers(path)
		if kept && err == nil && !git.Ignores(entry.Name(), wasDir) {
			kept = false // it takes the place of something that is not ignored
		}
		if kept && (!entry.IsDir() || !wasDir || d.replaced(name)) {
			kept = d.mayChange(name, path, err == nil)
		}
		quiet := quiet || err != nil && ignore.IsOutput(entry.Name())
		if kept && err == nil && (removed || wasDir != entry.IsDir() || d.replaced(name)) {
			_ = d.tree.RemoveAll(name) // what stays is merged
		}
		switch {
		case entry.IsDir() && entry.Name() != ".git" && (kept || wasDir || err != nil):
			if kept {
				_ = d.tree.MkdirAll(name, 0o755) // moving its files reports a failure
			}
			d.apply(name, git.Enter(entry.Name()), quiet)
		case kept && (removed || d.move(name, entry) == nil), quiet, err == nil && d.same(name, present):
		default:
			d.discarded = append(d.discarded, path)
		}
	}
}

// mayChange protects existing ignored files: only build output and logs may be replaced.
func (d *overlay) mayChange(name, path string, present bool) bool {
	isOutputFolder := func(part string) bool { return ignore.Rebuildable(part, true, false) }
	if slices.ContainsFunc(strings.Split(name, "/"), isOutputFolder) || ignore.Rebuildable(filepath.Base(name), false, false) {
		return true
	}
	replaceable := slices.Contains([]string{".log", ".a", ".so", ".dylib"}, filepath.Ext(name))
	return (!present || replaceable) && d.Recorder.Change(path) == nil
}

// replaced reports whether a folder was removed and made again.
func (d *overlay) replaced(name string) bool {
	folder, err := d.upper.OpenFile(name, unix.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer folder.Close()
	var value [1]byte
	_, err = unix.Fgetxattr(int(folder.Fd()), "user.overlay.opaque", value[:])
	return err == nil && value[0] == 'y'
}

// same reports whether a file was only opened for writing, or written back as it was.
func (d *overlay) same(name string, present fs.FileInfo) bool {
	const maxCompared = 8 << 20
	info, err := d.upper.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Mode() != present.Mode() ||
		info.Size() != present.Size() || info.Size() > maxCompared {
		return false
	}
	before, _ := d.tree.ReadFile(name)
	after, err := d.upper.ReadFile(name)
	return err == nil && bytes.Equal(before, after)
}

func (d *overlay) move(name string, entry fs.DirEntry) error {
	if err := d.tree.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	from, err := d.upper.OpenFile(filepath.Dir(name), unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := d.tree.OpenFile(filepath.Dir(name), unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer to.Close()
	if err = unix.Renameat(int(from.Fd()), entry.Name(), int(to.Fd()), entry.Name()); errors.Is(err, unix.EXDEV) {
		return d.copy(name)
	}
	return err
}

// copy is for a work tree on another file system than Kamaji's state.
func (d *overlay) copy(name string) error {
	_ = d.tree.Remove(name) // there may be none
	if target, err := d.upper.Readlink(name); err == nil {
		return d.tree.Symlink(target, name)
	}
	from, err := d.upper.OpenFile(name, unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer from.Close()
	info, err := from.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	to, err := d.tree.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close(), d.tree.Chtimes(name, info.ModTime(), info.ModTime()))
}
