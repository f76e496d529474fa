package shell

import (
	"testing"
	"time"
)

// SetForegroundLimit is for tests that do not run in parallel.
func SetForegroundLimit(t *testing.T, limit time.Duration) {
	usual := foregroundLimit
	foregroundLimit = limit
	t.Cleanup(func() { foregroundLimit = usual })
}
