package snapshot

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

func TestASuspendedHolderTimesOut(t *testing.T) {
	path := filepath.Join(t.TempDir(), "lock")
	holder := &fileLock{Flock: flock.New(path)}
	waiter := &fileLock{Flock: flock.New(path), timeout: time.Millisecond}
	if err := holder.acquire(t.Context()); err != nil {
		t.Fatal(err)
	}
	attempt := func() error {
		defer waiter.release()
		return waiter.acquire(t.Context())
	}
	if err := attempt(); !errors.Is(err, errSuspended) || waiter.stalled == "" {
		t.Fatalf("a holder with no heartbeat gave %v", err)
	}
	holder.release()
	if err := attempt(); err != nil {
		t.Fatalf("a free lock gave %v", err)
	}
}
