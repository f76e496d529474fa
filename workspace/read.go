package workspace

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Stat describes what is at a resolved path. A link is described, not followed.
func Stat(root, path string) (info Info, err error) {
	err = inParent(root, path, false, func(parent folder, name string) (err error) {
		info, err = parent.stat(name)
		return err
	})
	return info, err
}

// Open opens the regular file at a resolved path for reading.
func Open(root, path string) (file *os.File, info Info, err error) {
	err = inParent(root, path, false, func(parent folder, name string) (err error) {
		var stat unix.Stat_t
		file, stat, err = parent.openFile(name, unix.O_RDONLY)
		info = infoOf(&stat)
		return err
	})
	return file, info, err
}

// ReadFile returns the regular file at a resolved path, or [ErrTooLarge] if it has more than limit bytes.
func ReadFile(root, path string, limit int64) (content []byte, err error) {
	err = inParent(root, path, false, func(parent folder, name string) error {
		info, err := parent.stat(name)
		if err == nil {
			err = checkRegular(info.Mode)
		}
		if err == nil {
			content, _, err = parent.read(name, nil, limit)
		}
		return err
	})
	return content, err
}

// read fills buffer, growing it if needed. It bypasses os.File, whose set-up costs as much as reading a small file.
func (f folder) read(name string, buffer []byte, limit int64) ([]byte, Info, error) {
	buffer = buffer[:0]
	fd, stat, err := f.openRegular(name, unix.O_RDONLY)
	if err != nil {
		return buffer, Info{}, err
	}
	defer func() { _ = unix.Close(fd) }()
	info := infoOf(&stat)
	for size := info.Size; size <= limit; size = max(size, int64(len(buffer))) {
		buffer = slices.Grow(buffer, int(size)-len(buffer)+512)
		n, err := unix.Read(fd, buffer[len(buffer):cap(buffer)])
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return buffer[:0], info, err
		}
		// The buffer had spare capacity, so a read that ends at the known size has reached the end.
		buffer = buffer[:len(buffer)+n]
		if n == 0 || int64(len(buffer)) == info.Size {
			return buffer, info, nil
		}
	}
	return buffer[:0], info, fmt.Errorf("%w: it has %d bytes, and the limit is %d", ErrTooLarge, max(info.Size, int64(len(buffer))), limit)
}

// Readlink returns the target of the link at a path whose folder is resolved.
func Readlink(root, path string) (target string, err error) {
	err = inParent(root, path, false, func(parent folder, name string) (err error) {
		target, err = parent.readlink(name)
		return err
	})
	return target, err
}

// Hash returns the content hash, as in events, of the file at a resolved path, or "" if there is none.
func Hash(root, path string) (string, error) {
	file, _, err := Open(root, path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return "", withPath(path, err)
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}
