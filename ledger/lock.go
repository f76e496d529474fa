package ledger

import (
	"context"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// awaitLock locks a file, which it creates if need be. It tries once even if ctx has ended.
func awaitLock(ctx context.Context, path string) (*flock.Flock, error) {
	lock := flock.New(path, flock.SetFlag(os.O_RDWR|os.O_CREATE))
	for {
		if locked, err := lock.TryLock(); locked || err != nil {
			return lock, err
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
