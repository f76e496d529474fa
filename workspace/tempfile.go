package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

const tempPrefix, tempSuffix = ".kamaji-", ".tmp"

// IsTempFile reports whether a name is that of a temporary file of [Write].
func IsTempFile(name string) bool {
	return strings.HasPrefix(name, tempPrefix) && strings.HasSuffix(name, tempSuffix)
}

func randomTempName() string { return tempPrefix + rand.Text() + tempSuffix }

// createTemp creates the temporary file that will be renamed to target; the caller discards it. Its name is derived
// from the target's, so that a retry after a crash removes the leftover. A file in use is locked.
func (f folder) createTemp(target string, mode uint32) (*os.File, error) {
	name := fmt.Sprintf("%s%08x%s", tempPrefix, crc32.ChecksumIEEE([]byte(target)), tempSuffix)
	if leftover, _, err := f.openFile(name, unix.O_RDONLY); err == nil {
		if tryLock(leftover) == nil {
			f.discard(leftover)
		} else {
			_ = leftover.Close()
		}
	}
	for random := false; ; name, random = randomTempName(), true {
		fd, err := f.open(name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, mode)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		file := os.NewFile(uintptr(fd), name)
		if random || !errors.Is(tryLock(file), unix.EWOULDBLOCK) && f.stillLinked(file) {
			return file, nil
		}
		_ = file.Close() // another writer took it for a leftover, and removes it
	}
}

// stillLinked reports whether an open file is still at its name.
func (f folder) stillLinked(file *os.File) bool {
	var stat unix.Stat_t
	info, err := f.stat(file.Name())
	return err == nil && unix.Fstat(int(file.Fd()), &stat) == nil && stat.Ino == info.Inode
}

// discard closes a temporary file, and removes it unless it was renamed.
func (f folder) discard(temp *os.File) {
	if f.stillLinked(temp) {
		_ = unix.Unlinkat(int(f), temp.Name(), 0)
	}
	_ = temp.Close()
}

// tryLock locks a file until it is closed. The lock has to be on the descriptor that is already open:
// gofrs/flock would open the path again, and follow any symlink that has been swapped in.
func tryLock(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) }
