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

// draft takes a command's writes to a work tree that it may not edit: it is the upper
// layer of an overlay. Mounts alone cannot let a build make a folder that git ignores,
// and keep it from making a source file beside it.
type draft struct {
	site
	upper, tree *os.Root // what the command left running may still be swapping links
	protected   pathglob.Set
	discarded   []string
}

// keepOutput moves what git ignores from a draft into the work tree, and returns the
// absolute paths of the other changes.
func (s site) keepOutput(upper string, top ignore.Folder, protected pathglob.Set) []string {
	d := draft{site: s, protected: protected}
	var err error
	if d.upper, err = os.OpenRoot(upper); err != nil {
		return nil
	}
	defer d.upper.Close()
	if d.tree, err = os.OpenRoot(top.Path); err != nil {
		return nil
	}
	defer d.tree.Close()
	d.settle(".", top, false)
	return d.discarded
}

// settle is quiet under a folder that a build made and git is not told to ignore.
func (d *draft) settle(folder string, git ignore.Folder, quiet bool) {
	_ = d.upper.Chmod(folder, 0o700) // a folder that stays closed is dropped
	entries, _ := fs.ReadDir(d.upper.FS(), folder)
	for _, entry := range entries {
		name, path := filepath.Join(folder, entry.Name()), filepath.Join(git.Path, entry.Name())
		present, err := d.tree.Lstat(name)
		wasDir, removed := err == nil && present.IsDir(), entry.Type()&fs.ModeCharDevice != 0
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
			d.settle(name, git.Enter(entry.Name()), quiet)
		case kept && (removed || d.move(name, entry) == nil), quiet, err == nil && d.same(name, present):
		default:
			d.discarded = append(d.discarded, path)
		}
	}
}

// mayChange sees that nothing is lost with an ignored path: only output and logs are replaced.
func (d *draft) mayChange(name, path string, present bool) bool {
	if slices.ContainsFunc(strings.Split(name, "/"), ignore.IsOutput) {
		return true
	}
	return (!present || filepath.Ext(name) == ".log") && d.Recorder.Change(path) == nil
}

// replaced reports whether a folder was removed and made again.
func (d *draft) replaced(name string) bool {
	folder, err := d.upper.OpenFile(name, unix.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer folder.Close()
	var value [1]byte
	_, err = unix.Fgetxattr(int(folder.Fd()), "user.overlay.opaque", value[:])
	return err == nil && value[0] == 'y'
}

// same tells a file that was only opened for writing, or written back as it was.
func (d *draft) same(name string, present fs.FileInfo) bool {
	const maxCompared = 8 << 20
	info, err := d.upper.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Mode() != present.Mode() || info.Size() != present.Size() || info.Size() > maxCompared {
		return false
	}
	before, _ := d.tree.ReadFile(name)
	after, err := d.upper.ReadFile(name)
	return err == nil && bytes.Equal(before, after)
}

func (d *draft) move(name string, entry fs.DirEntry) error {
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
func (d *draft) copy(name string) error {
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
