package history

import (
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// thisBoot identifies the current boot or, failing that, this process.
var thisBoot = sync.OnceValue(func() string {
	id, err := unix.Sysctl("kern.bootsessionuuid")
	if err != nil || id == "" {
		return uuid.NewString()
	}
	return id
})

// isOpenForWriting cannot tell here, where no writes are recorded either.
func isOpenForWriting(string) bool { return true }
