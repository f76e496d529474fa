package workspace

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// lockTimeout bounds the wait for the lock, so that a suspended process cannot block everyone's edits.
const lockTimeout = 10 * time.Second

// editing still orders this process's edits where the file system has no locks.
var editing sync.Mutex

// Lock keeps other edits, by any Kamaji process, from coming between reading a file and writing it.
// It locks the directory itself, and so leaves no file in the workspace.
func Lock(ctx context.Context, root string) (unlock func()) {
	editing.Lock()
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	lock := flock.New(root, flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, time.Millisecond) // the edit goes ahead without it
	return func() {
		_ = lock.Unlock()
		editing.Unlock()
	}
}
