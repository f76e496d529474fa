package worktree

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identity identifies a folder across renames. Inode numbers are reused, so it is "" if the file system has no birth
// time.
func identity(folder string) string {
	var stat unix.Stat_t
	if unix.Stat(folder, &stat) != nil || stat.Btim.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%x-%x-%x", stat.Ino, stat.Btim.Sec, stat.Btim.Nsec)
}
