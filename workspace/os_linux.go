package workspace

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hasWriter reports whether any process has a file open for writing. The kernel then refuses a read lease.
func hasWriter(file *os.File) bool {
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing would release it too
	}
	return errors.Is(err, unix.EAGAIN)
}

// searchOnly opens a folder that may be passed through but not listed.
const searchOnly = unix.O_PATH
