package history

import (
	"os"
	"strings"
	"sync"

	"github.com/google/uuid"
)

// thisBoot names the system's present run or, failing that, this process.
var thisBoot = sync.OnceValue(func() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return uuid.NewString()
	}
	return strings.TrimSpace(string(id))
})
