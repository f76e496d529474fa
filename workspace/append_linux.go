package workspace

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hasWriter reports whether any process has a file open for writing, in which case
// the kernel grants no read lease on it.
func hasWriter(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing would release it too
	}
	return errors.Is(err, unix.EAGAIN)
}
