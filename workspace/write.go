package workspace

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// WriteFile is [Write] for content that is at hand.
func WriteFile(root, path string, content []byte) error {
	return Write(root, path, bytes.NewReader(content))
}

// Write gives the file at a resolved path new content, and syncs it. A new file
// gets mode 0644 and its folders 0755, less the umask. An old one keeps its
// mode, owner, extended attributes and links, and is refused if it is read-only.
//
// The file is replaced whole or not at all, unless a rename would change more
// than its content: it has hard links, another owner, a mount on it, or a
// read-only folder. Then it is overwritten in place, once all of the new content
// has been read. An error from content is returned as it is.
func Write(root, path string, content io.Reader) error {
	source := &watched{Reader: content}
	err := at(root, path, true, func(parent folder, name string) error {
		old, stat, err := parent.openFile(name, unix.O_WRONLY)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return parent.replace(name, source, 0o644, nil)
		case errors.Is(err, unix.ETXTBSY): // a running program can only be replaced
			if old, stat, err = parent.openFile(name, unix.O_RDONLY); err != nil {
				return err
			}
		case err != nil:
			return err
		}
		defer old.Close()
		return parent.rewrite(name, source, old, &stat)
	})
	if source.err != nil {
		return source.err
	}
	return err
}

// CheckWritable fails if the file at a resolved path is read-only.
func CheckWritable(root, path string) error {
	return at(root, path, false, func(parent folder, name string) error {
		err := unix.Faccessat(int(parent), name, unix.W_OK, 0)
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) {
			return err
		}
		return nil // any other failure is the write's to report
	})
}

// Put makes a path, whose folder is resolved, a regular file with exactly this
// content and mode. It replaces a link or a read-only file too, as an undo must.
func Put(root, path string, content io.Reader, mode fs.FileMode) error {
	return at(root, path, true, func(parent folder, name string) error {
		old, stat, err := parent.openFile(name, unix.O_WRONLY)
		if err != nil {
			return parent.replace(name, content, 0o600, func(file *os.File) error { return file.Chmod(mode) })
		}
		defer old.Close()
		if err := parent.rewrite(name, content, old, &stat); err != nil || infoOf(&stat).Mode == mode.Perm() {
			return err
		}
		file, _, err := parent.openFile(name, unix.O_WRONLY)
		if err != nil {
			return err
		}
		return errors.Join(file.Chmod(mode), file.Sync(), file.Close())
	})
}

// Symlink makes a path, whose folder is resolved, a link to target, in place of
// any file or link that is there.
func Symlink(root, path, target string) error {
	return at(root, path, true, func(parent folder, name string) error {
		draft := spareName()
		if err := unix.Symlinkat(target, int(parent), draft); err != nil {
			return err
		}
		defer func() { _ = unix.Unlinkat(int(parent), draft, 0) }()
		return parent.rename(draft, name)
	})
}

// Remove deletes the file, link or empty folder at a path whose folder is resolved.
func Remove(root, path string) error {
	return at(root, path, false, func(parent folder, name string) error {
		flags := 0
		if info, _ := parent.stat(name); info.Mode.IsDir() {
			flags = unix.AT_REMOVEDIR
		}
		defer parent.sync()
		return unix.Unlinkat(int(parent), name, flags)
	})
}

// RemoveTree is [os.RemoveAll] for a tree that may have read-only folders, as Go's module cache does.
func RemoveTree(path string) error {
	err := os.RemoveAll(path)
	if info, _ := os.Lstat(path); err == nil || info == nil || !info.IsDir() {
		return err
	}
	_ = os.Chmod(path, 0o700) // the second removal reports what is left
	makeWritable(os.OpenRoot, path)
	return os.RemoveAll(path)
}

// makeWritable works through an [os.Root], so that a symlink swapped in meanwhile cannot lead out of the tree.
func makeWritable(open func(string) (*os.Root, error), name string) {
	root, err := open(name)
	if err != nil {
		return
	}
	defer root.Close()
	entries, _ := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if entry.IsDir() {
			_ = root.Chmod(entry.Name(), 0o700)
			makeWritable(root.OpenRoot, entry.Name())
		}
	}
}

// watched tells a failure of the source from a failure of the disk.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(buffer []byte) (int, error) {
	n, err := w.Reader.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

func (f folder) rename(from, to string) error {
	defer f.sync()
	return unix.Renameat(int(f), from, int(f), to)
}

// replace puts a new file at name. finish, which may be nil, adjusts it first.
func (f folder) replace(name string, content io.Reader, mode uint32, finish func(*os.File) error) error {
	draft, err := f.draft(name, mode)
	if err != nil {
		return err
	}
	defer f.discard(draft)
	if _, err = io.Copy(draft, content); err == nil && finish != nil {
		err = finish(draft)
	}
	if err == nil {
		err = draft.Sync()
	}
	if err != nil {
		return err
	}
	return f.rename(draft.Name(), name)
}

// rewrite changes the content of the open file old, and nothing else.
func (f folder) rewrite(name string, content io.Reader, old *os.File, stat *unix.Stat_t) error {
	draft, err := f.draft(name, 0o600)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) {
		whole, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return overwrite(old, stat.Size, bytes.NewReader(whole), int64(len(whole)))
	}
	if err != nil {
		return err
	}
	defer f.discard(draft)
	size, err := io.Copy(draft, content)
	if err != nil {
		return err
	}
	alike := stat.Nlink == 1 && imitate(draft, old, stat) == nil
	if err := draft.Sync(); err != nil {
		return err
	}
	if alike {
		if err := f.rename(draft.Name(), name); !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.EXDEV) {
			return err
		}
	}
	// If a crash cuts this short, the draft stays behind with the whole content.
	return overwrite(old, stat.Size, draft, size)
}

// imitate gives a draft the owner, extended attributes and mode of old.
func imitate(draft, old *os.File, stat *unix.Stat_t) error {
	from, to := int(old.Fd()), int(draft.Fd())
	if err := unix.Fchown(to, int(stat.Uid), int(stat.Gid)); err != nil {
		return err
	}
	if size, _ := unix.Flistxattr(from, nil); size > 0 {
		names, value := make([]byte, size), make([]byte, 64<<10)
		size, _ = unix.Flistxattr(from, names)
		for name := range strings.SplitSeq(string(names[:max(size, 0)]), "\x00") {
			if n, err := unix.Fgetxattr(from, name, value); err == nil {
				_ = unix.Fsetxattr(to, name, value[:n], 0) // some are the system's to set
			}
		}
	}
	return unix.Fchmod(to, uint32(stat.Mode)&0o7777) //nolint:unconvert // Mode has 16 bits on macOS
}

// overwrite writes the part that makes the file longer first, so that a full
// disk is met while the old content can still be kept.
func overwrite(file *os.File, oldSize int64, content io.ReaderAt, size int64) error {
	shared := min(oldSize, size)
	if _, err := io.Copy(io.NewOffsetWriter(file, shared), io.NewSectionReader(content, shared, size-shared)); err != nil {
		return errors.Join(err, file.Truncate(oldSize))
	}
	if _, err := io.Copy(io.NewOffsetWriter(file, 0), io.NewSectionReader(content, 0, shared)); err != nil {
		return fmt.Errorf("may be partly written: %s", err.Error())
	}
	return errors.Join(file.Truncate(size), file.Sync())
}
