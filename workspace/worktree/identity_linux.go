package worktree

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identity stands for a folder for as long as it exists. An inode's number is used again,
// so where the file system keeps no time of birth there is none.
func identity(folder string) string {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, folder, 0, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 || stat.Btime.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
