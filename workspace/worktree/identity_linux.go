package worktree

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identity identifies a folder across renames. Inode numbers are reused, so it is "" if the file system has no birth
// time.
func identity(folder string) string {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, folder, 0, unix.STATX_INO|unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 || stat.Btime.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
