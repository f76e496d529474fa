package history

import "golang.org/x/sys/unix"

// isOpenForWriting asks for a read lease, which the kernel refuses while any process has
// the file open or mapped for writing. Where it cannot tell, the answer is yes.
func isOpenForWriting(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return true
	}
	defer func() { _ = unix.Close(fd) }()
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return true
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // closing would not do: a command that is being forked shares the descriptor
	return false
}
