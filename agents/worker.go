package agents

import (
	"context"
	"errors"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// workerPoll is how soon a call that waits finds a worker that has started.
const workerPoll = 500 * time.Millisecond

// noWorker is set only in a serve process, whose workers may come and go.
func noWorker(err error) bool { return errors.Is(err, bus.ErrGone) }

// patiently is for an effect, away from the driver's goroutine. It repeats attempt
// whenever that finds no worker, and one has come since. It fails as attempt did if
// ctx ends first.
func (d *driver) patiently(ctx context.Context, attempt func() error) error {
	for {
		if err := attempt(); !noWorker(err) || !d.awaitWorker(ctx) {
			return err
		}
	}
}

// awaitWorker puts the wait on the record, and reports whether a worker came.
func (d *driver) awaitWorker(ctx context.Context) (found bool) {
	d.arrivals <- func() {
		d.waiters++
		if d.waiters == 1 {
			d.awaiting.Add(1)
			d.stage(events.WorkerAwaited{Workspace: d.project})
		}
	}
	for !found && sleep(ctx, workerPoll) == nil {
		_, err := protocol.FindWorker.Call(ctx, d.Bus, d.project)
		found = err == nil
	}
	d.arrivals <- func() {
		d.waiters--
		if d.waiters == 0 {
			d.awaiting.Add(-1)
		}
		if d.waiters == 0 && found && d.state.Turn.Open {
			d.stage(events.WorkerFound{})
		}
	}
	return found
}

// stall holds back the preparing of calls until there is a worker.
func (d *driver) stall(work context.Context) {
	d.stalled = true
	d.spawn(func() func() {
		d.awaitWorker(work)
		return func() { d.stalled = false }
	})
}

var cutOffCall = events.ToolFinished{
	Status: events.StatusUnknown,
	Output: "The user interrupted the turn while no worker could be reached, so this call's outcome is unknown. Check before you repeat it.",
}
