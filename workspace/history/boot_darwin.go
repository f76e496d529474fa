package history

import (
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"
)

// thisBoot names the system's present run or, failing that, this process.
var thisBoot = sync.OnceValue(func() string {
	id, err := unix.Sysctl("kern.bootsessionuuid")
	if err != nil || id == "" {
		return uuid.NewString()
	}
	return id
})
