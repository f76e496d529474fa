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

const draftPrefix, draftSuffix = ".kamaji-", ".tmp"

// IsDraft reports whether a name is that of a file that [Write] has not finished.
func IsDraft(name string) bool {
	return strings.HasPrefix(name, draftPrefix) && strings.HasSuffix(name, draftSuffix)
}

func spareName() string { return draftPrefix + rand.Text() + draftSuffix }

// draft makes an empty file that is to become target, and which the caller
// discards. Its name follows from the target's, so that a write made again after
// a crash clears what the first try left. A lock tells a draft in use from that.
func (f folder) draft(target string, mode uint32) (*os.File, error) {
	name := fmt.Sprintf("%s%08x%s", draftPrefix, crc32.ChecksumIEEE([]byte(target)), draftSuffix)
	if left, _, err := f.openFile(name, unix.O_RDONLY); err == nil {
		if tryLock(left) == nil {
			f.discard(left)
		} else {
			_ = left.Close()
		}
	}
	for spare := false; ; name, spare = spareName(), true {
		fd, err := f.open(name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, mode)
		if errors.Is(err, fs.ErrExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		file := os.NewFile(uintptr(fd), name)
		if spare || !errors.Is(tryLock(file), unix.EWOULDBLOCK) && f.holds(file) {
			return file, nil
		}
		_ = file.Close() // another writer took it for abandoned, and removes it
	}
}

// holds reports whether an open file is still at its name.
func (f folder) holds(file *os.File) bool {
	var stat unix.Stat_t
	info, err := f.stat(file.Name())
	return err == nil && unix.Fstat(int(file.Fd()), &stat) == nil && stat.Ino == info.Inode
}

// discard closes a draft, and removes it unless it was renamed.
func (f folder) discard(draft *os.File) {
	if f.holds(draft) {
		_ = unix.Unlinkat(int(f), draft.Name(), 0)
	}
	_ = draft.Close()
}

// tryLock locks a file until it is closed. The lock has to be on the descriptor that is already open:
// gofrs/flock would open the path again, and follow any symlink that has been swapped in.
func tryLock(file *os.File) error { return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) }
