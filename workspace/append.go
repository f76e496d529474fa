package workspace

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// pageSize is the smallest unit that a kernel writes whole or not at all.
const pageSize = 4096

// Append adds all of content to the file at a resolved path, or none of it. A missing
// file is made.
//
// An addition that fits in the file's last page takes one write. For a longer one the
// file is replaced, as by [Write], unless another program has it open for writing:
// that program's later output would be lost, so the addition is made in place.
func Append(root, path string, content []byte) error {
	return at(root, path, true, func(parent folder, name string) error {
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
