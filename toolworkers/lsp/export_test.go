package lsp

import "time"

// SetEditTimeout changes how long an edit waits, so that a busy machine does not change a test's results.
func SetEditTimeout(timeout time.Duration) (restore func()) {
	was := editTimeout
	editTimeout = timeout
	return func() { editTimeout = was }
}
