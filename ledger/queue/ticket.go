package queue

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/clock"
)

// ErrWithdrawn reports that a ticket was removed while it waited.
var ErrWithdrawn = errors.New("the turn has left the queue")

// Ticket is a turn's place, held by its process. It is not safe for concurrent use.
type Ticket struct {
	Session string

	queue Queue
	name  string
	lock  *flock.Flock
	state state
}

func (t *Ticket) path() string { return t.queue.path(t.name) }

// create locks the file before it has its name, so that it never looks like a dead process's.
func (t *Ticket) create(workspace string) error {
	hidden := t.queue.path("." + t.Session)
	if err := atomicfile.Write(hidden, append([]byte{byte(queued)}, workspace...)); err != nil {
		return err
	}
	t.lock = flock.New(hidden, flock.SetFlag(os.O_RDONLY))
	if err := t.lock.Lock(); err != nil {
		return err
	}
	err := atomicfile.Rename(hidden, t.path())
	if err != nil {
		t.Release()
	}
	return err
}

// TryStart counts the turn as working, if it is next and fewer than limit are.
func (t *Ticket) TryStart(limit int) (bool, error) {
	deciding := flock.New(t.queue.path(".lock"))
	if err := deciding.Lock(); err != nil {
		return false, err
	}
	defer deciding.Close()
	if !PositionOf(t.Session, t.queue.List(), time.Now()).mayStart(limit) {
		return false, nil
	}
	return true, t.set(working)
}

// Wait returns once TryStart has succeeded. The further back a ticket is, the less often it looks.
func (t *Ticket) Wait(ctx context.Context, limit func() int) error {
	const pause = 200 * time.Millisecond
	for t.Valid() {
		ahead := t.ahead()
		if ahead == 0 {
			started, err := t.TryStart(limit())
			if errors.Is(err, fs.ErrNotExist) {
				break
			} else if started || err != nil {
				return err
			}
		}
		if err := clock.Sleep(ctx, pause+time.Duration(ahead)*pause/2); err != nil {
			return err
		}
	}
	return ErrWithdrawn
}

// ahead counts the nearest few live tickets that wait before this one.
func (t *Ticket) ahead() (count int) {
	const most = 8
	for _, name := range slices.Backward(t.queue.names()) {
		if name >= t.name || count == most {
			continue
		}
		if e, _ := t.queue.read(name); e.Live && e.state == queued {
			count++
		}
	}
	return count
}

// Valid reports whether the ticket is still in the queue.
func (t *Ticket) Valid() bool {
	_, err := os.Stat(t.path())
	return err == nil
}

// SetAsking tells whether the working turn waits for a person.
func (t *Ticket) SetAsking(asks bool) {
	next := working
	if asks {
		next = asking
	}
	if next != t.state {
		_ = t.set(next) // it only changes when another turn starts
	}
}

func (t *Ticket) set(next state) error {
	file, err := os.OpenFile(t.path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	t.state = next
	_, err = file.Write([]byte{byte(next)})
	return errors.Join(err, file.Close())
}

// Release leaves the ticket as a process that dies does, so that a turn which is still queued keeps its place.
func (t *Ticket) Release() { _ = t.lock.Close() } // exiting frees it in any case

// Finish takes the ticket out of the queue.
func (t *Ticket) Finish() {
	t.queue.remove(t.name)
	t.Release()
}
