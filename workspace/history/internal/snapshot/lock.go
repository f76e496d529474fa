package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/gofrs/flock"
)

// The lock's holder writes a heartbeat to the lock file, so that others can tell a slow holder from a suspended one.
const (
	heartbeatInterval = time.Second
	heartbeatTimeout  = 4 * heartbeatInterval
)

var errSuspended = errors.New("another Kamaji process holds it and seems to be suspended; continue or end that process")

// fileLock keeps other processes out of a store.
type fileLock struct {
	*flock.Flock
	timeout    time.Duration // how long a holder may go without a heartbeat
	heartbeats *os.File      // open while the lock is held
	// stalled is the last heartbeat of a holder that timed out. It is not waited for a second time.
	stalled string
}

func (l *fileLock) acquire(ctx context.Context) (err error) {
	if err := os.MkdirAll(filepath.Dir(l.Path()), 0o700); err != nil {
		return err
	}
	if err := l.wait(ctx); err != nil {
		return err
	}
	if l.heartbeats, err = os.OpenFile(l.Path(), os.O_WRONLY, 0); err == nil {
		sendHeartbeats(l.heartbeats)
	}
	return err
}

func (l *fileLock) wait(ctx context.Context) error {
	seen, seenAt := "", time.Now()
	for ctx.Err() == nil {
		if locked, err := l.TryLock(); locked || err != nil {
			return err
		}
		content, _ := os.ReadFile(l.Path()) // a read error counts as no heartbeat
		if latest := "at " + string(content); latest != seen && latest != l.stalled {
			seen, seenAt = latest, time.Now()
		} else if latest == l.stalled || time.Since(seenAt) > l.timeout {
			l.stalled = latest
			return errSuspended
		}
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}

// sendHeartbeats continues until the file is closed.
func sendHeartbeats(file *os.File) {
	if _, err := file.WriteAt(strconv.AppendUint(nil, rand.Uint64()|1<<63, 16), 0); !errors.Is(err, fs.ErrClosed) {
		time.AfterFunc(heartbeatInterval, func() { sendHeartbeats(file) })
	}
}

func (l *fileLock) release() {
	_ = l.heartbeats.Close() // it is nil or closed if acquire failed
	_ = l.Unlock()
}
