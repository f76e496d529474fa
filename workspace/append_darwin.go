package workspace

import "os"

// hasWriter cannot tell here: macOS has no leases that a program may take.
func hasWriter(*os.File) bool { return false }
