package workspace

import (
	"os"

	"golang.org/x/sys/unix"
)

// hasWriter cannot tell here: macOS has no leases that a program may take.
func hasWriter(*os.File) bool { return false }

// searchOnly is a plain open here, so every folder on a path must be readable.
const searchOnly = unix.O_RDONLY
