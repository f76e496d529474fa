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

// WriteFile is [Write] for content in memory.
func WriteFile(root, path string, content []byte) error {
	return Write(root, path, bytes.NewReader(content))
}

// Write replaces the content of the file at a resolved path, and syncs it. A new file gets mode 0644 and its folders
// 0755, less the umask. An old one keeps its mode, owner, extended attributes and links, and is refused if read-only.
//
// The write is atomic, unless a rename would change more than the content: the file has hard links, another owner, a
// mount on it, or a read-only folder. It is then overwritten in place, once all of the new content has been read. An
// error from content is returned unwrapped.
func Write(root, path string, content io.Reader) error {
	source := &errorRecorder{Reader: content}
	err := inParent(root, path, true, func(parent folder, name string) error {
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
	return inParent(root, path, false, func(parent folder, name string) error {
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
	return inParent(root, path, true, func(parent folder, name string) error {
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

// Unshare replaces a file that has hard links, and whose folder is resolved, with a copy that has none.
func Unshare(root, path string) error {
	return inParent(root, path, false, func(parent folder, name string) error {
		old, stat, err := parent.openFile(name, unix.O_RDONLY)
		if err != nil {
			return err
		}
		defer old.Close()
		if stat.Nlink == 1 {
			return nil
		}
		return parent.replace(name, old, 0o600, func(file *os.File) error { return file.Chmod(infoOf(&stat).Mode) })
	})
}

// Symlink makes a path, whose folder is resolved, a symlink to target. It replaces any file or symlink there.
func Symlink(root, path, target string) error {
	return inParent(root, path, true, func(parent folder, name string) error {
		temp := randomTempName()
		if err := unix.Symlinkat(target, int(parent), temp); err != nil {
			return err
		}
		defer func() { _ = unix.Unlinkat(int(parent), temp, 0) }()
		return parent.rename(temp, name)
	})
}

// Remove deletes the file, link or empty folder at a path whose folder is resolved.
func Remove(root, path string) error {
	return inParent(root, path, false, func(parent folder, name string) error {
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

// errorRecorder distinguishes a failure of the source from a failure of the disk.
type errorRecorder struct {
	io.Reader
	err error
}

func (w *errorRecorder) Read(buffer []byte) (int, error) {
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
	temp, err := f.createTemp(name, mode)
	if err != nil {
		return err
	}
	defer f.discard(temp)
	if _, err = io.Copy(temp, content); err == nil && finish != nil {
		err = finish(temp)
	}
	if err == nil {
		err = temp.Sync()
	}
	if err != nil {
		return err
	}
	return f.rename(temp.Name(), name)
}

// rewrite changes the content of the open file old, and nothing else.
func (f folder) rewrite(name string, content io.Reader, old *os.File, stat *unix.Stat_t) error {
	temp, err := f.createTemp(name, 0o600)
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
	defer f.discard(temp)
	size, err := io.Copy(temp, content)
	if err != nil {
		return err
	}
	similar := stat.Nlink == 1 && copyMetadata(temp, old, stat) == nil
	if err := temp.Sync(); err != nil {
		return err
	}
	if similar {
		if err := f.rename(temp.Name(), name); !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.EXDEV) {
			return err
		}
	}
	// If a crash cuts this short, the temporary file is left with the whole content.
	return overwrite(old, stat.Size, temp, size)
}

// copyMetadata gives temp the owner, extended attributes and mode of old.
func copyMetadata(temp, old *os.File, stat *unix.Stat_t) error {
	from, to := int(old.Fd()), int(temp.Fd())
	if err := unix.Fchown(to, int(stat.Uid), int(stat.Gid)); err != nil {
		return err
	}
	if size, _ := unix.Flistxattr(from, nil); size > 0 {
		names, value := make([]byte, size), make([]byte, 64<<10)
		size, _ = unix.Flistxattr(from, names)
		for name := range strings.SplitSeq(string(names[:max(size, 0)]), "\x00") {
			if n, err := unix.Fgetxattr(from, name, value); err == nil {
				_ = unix.Fsetxattr(to, name, value[:n], 0) // only the system may set some of them
			}
		}
	}
	return unix.Fchmod(to, uint32(stat.Mode)&0o7777) //nolint:unconvert // Mode has 16 bits on macOS
}

// overwrite first writes the part that extends the file, so that a full disk is found while the old content is intact.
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

// pageSize is the largest write that a kernel makes atomically.
const pageSize = 4096

// Append adds all of content to the file at a resolved path, or none of it. A missing file is created.
//
// An addition that fits in the file's last page takes one write. For a longer one the
// file is replaced, as by [Write], unless another program has it open for writing:
// that program's later output would be lost, so the addition is made in place.
func Append(root, path string, content []byte) error {
	return inParent(root, path, true, func(parent folder, name string) error {
		old, stat, err := parent.openFile(name, unix.O_RDONLY)
		if errors.Is(err, fs.ErrNotExist) {
			return parent.replace(name, bytes.NewReader(content), 0o644, nil)
		}
		inPlace := true
		if err == nil {
			defer old.Close()
			inPlace = stat.Size%pageSize+int64(len(content)) <= pageSize || stat.Nlink > 1 || hasWriter(old)
		}
		flags := unix.O_WRONLY
		if inPlace {
			flags |= unix.O_APPEND
		}
		file, stat, err := parent.openFile(name, flags)
		if err != nil {
			return err
		}
		defer file.Close()
		if inPlace {
			return appendInPlace(file, stat.Size, content)
		}
		return parent.rewrite(name, io.MultiReader(old, bytes.NewReader(content)), file, &stat)
	})
}

func appendInPlace(file *os.File, size int64, content []byte) error {
	if _, err := file.Write(content); err != nil {
		return errors.Join(err, file.Truncate(size))
	}
	return file.Sync()
}
