package worktree

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identity stands for a folder for as long as it exists. An inode's number is used again,
// so where the file system keeps no time of birth there is none.
func identity(folder string) string {
	var stat unix.Stat_t
	if unix.Stat(folder, &stat) != nil || stat.Btim.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)
}
