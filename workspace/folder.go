package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// Info is a file's metadata. If two differ, the file may have changed.
type Info struct {
	Mode       fs.FileMode
	Size       int64
	ModTime    int64 // nanoseconds since 1970
	ChangeTime int64
	Inode      uint64
}

func infoOf(stat *unix.Stat_t) Info {
	mode := fs.FileMode(stat.Mode & 0o777)
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFREG:
	case unix.S_IFDIR:
		mode |= fs.ModeDir
	case unix.S_IFLNK:
		mode |= fs.ModeSymlink
	case unix.S_IFIFO:
		mode |= fs.ModeNamedPipe
	case unix.S_IFSOCK:
		mode |= fs.ModeSocket
	default:
		mode |= fs.ModeDevice
	}
	return Info{Mode: mode, Size: stat.Size, ModTime: stat.Mtim.Nano(), ChangeTime: stat.Ctim.Nano(), Inode: stat.Ino}
}

// folder is the descriptor of an open directory. Its methods take one entry's name, and follow no symlink.
type folder int

// parentOf opens the folder that holds a resolved path, one name at a time. os.Root is not enough: it follows symlinks
// within the workspace, and one of those may lead to a protected file.
func parentOf(root, path string, create bool) (_ folder, name string, _ error) {
	path = filepath.Clean(path)
	switch {
	case filepath.IsAbs(path):
		root, path = "/", filepath.Join(".", path)
	case !filepath.IsLocal(path):
		return 0, "", errors.New("leaves the workspace by a path that was not resolved")
	}
	fd, err := folder(unix.AT_FDCWD).open(root, unix.O_DIRECTORY|searchOnly, 0)
	for err == nil {
		current := folder(fd)
		name, rest, deeper := strings.Cut(path, "/")
		if !deeper {
			return current, name, nil
		}
		fd, err = current.open(name, unix.O_DIRECTORY|searchOnly, 0)
		if create && errors.Is(err, fs.ErrNotExist) {
			if err = unix.Mkdirat(int(current), name, 0o755); err == nil || errors.Is(err, fs.ErrExist) {
				current.sync()
				fd, err = current.open(name, unix.O_DIRECTORY|searchOnly, 0)
			}
		}
		current.close()
		path = rest
	}
	return 0, "", err
}

// inParent acts on a resolved path through its folder, and names the path in any error.
func inParent(root, path string, create bool, act func(parent folder, name string) error) error {
	parent, name, err := parentOf(root, path, create)
	if err != nil {
		return withPath(path, err)
	}
	defer parent.close()
	return withPath(path, act(parent, name))
}

func (f folder) close() { _ = unix.Close(int(f)) }

// sync makes changes to the entries durable, where the file system supports it.
func (f folder) sync() {
	if fd, err := f.open(".", unix.O_DIRECTORY, 0); err == nil {
		_ = unix.Fsync(fd)
		_ = unix.Close(fd)
	}
}

func (f folder) open(name string, flags int, mode uint32) (int, error) {
	for {
		fd, err := unix.Openat(int(f), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, mode)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR):
			if info, _ := f.stat(name); info.Mode.Type() == fs.ModeSymlink {
				return 0, ErrLink
			}
		}
		return fd, err
	}
}

func (f folder) stat(name string) (Info, error) {
	var stat unix.Stat_t
	for {
		err := unix.Fstatat(int(f), name, &stat, unix.AT_SYMLINK_NOFOLLOW)
		if err == nil {
			return infoOf(&stat), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return Info{}, err
		}
	}
}

// openRegular opens a file and checks that it is still regular. O_NONBLOCK keeps a FIFO that was swapped in from
// blocking.
func (f folder) openRegular(name string, flags int) (fd int, stat unix.Stat_t, err error) {
	if fd, err = f.open(name, flags|unix.O_NONBLOCK|unix.O_NOCTTY, 0); err != nil {
		return 0, stat, err
	}
	if err = unix.Fstat(fd, &stat); err == nil {
		err = checkRegular(infoOf(&stat).Mode)
	}
	if err != nil {
		_ = unix.Close(fd)
	}
	return fd, stat, err
}

// openFile checks the type first, since opening a device can have side effects.
func (f folder) openFile(name string, flags int) (*os.File, unix.Stat_t, error) {
	info, err := f.stat(name)
	if err == nil {
		err = checkRegular(info.Mode)
	}
	if err != nil {
		return nil, unix.Stat_t{}, err
	}
	fd, stat, err := f.openRegular(name, flags)
	if err != nil {
		return nil, stat, err
	}
	return os.NewFile(uintptr(fd), name), stat, nil
}

func (f folder) readlink(name string) (string, error) {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(int(f), name, target)
	return string(target[:max(n, 0)]), err
}
