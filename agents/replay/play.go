// Package replay plays a recorded session back, or runs its calls again.
package replay

import (
	"context"
	"time"

	"github.com/kamaji/kamaji/events"
)

// Recording is the events of a top-level session and its descendants, in the
// order in which they were recorded.
type Recording struct {
	Events []events.Event
	// Blob loads a body that the events refer to.
	Blob func(ctx context.Context, hash string) ([]byte, error)
	// Local is set for a session of the ledger, whose files may be on record too.
	Local bool
}

// Split returns one recording for each top-level session among the events.
func (r Recording) Split() []Recording {
	var trees []Recording
	places := map[string]int{}
	for _, event := range r.Events {
		if _, known := places[event.Session]; !known {
			start, _ := event.Data.(events.SessionStarted)
			place, child := places[start.Parent]
			if !child {
				place, trees = len(trees), append(trees, Recording{Blob: r.Blob, Local: r.Local})
			}
			places[event.Session] = place
		}
		tree := &trees[places[event.Session]]
		tree.Events = append(tree.Events, event)
	}
	return trees
}

// maxPause is the most of one recorded silence that is played.
const maxPause = 5 * time.Second

// pause returns the wait between two events. A speed of zero has none.
func pause(earlier, later time.Time, speed float64) time.Duration {
	if speed <= 0 {
		return 0
	}
	return time.Duration(min(float64(min(max(later.Sub(earlier), 0), maxPause))/speed, float64(time.Hour)))
}

func sleep(ctx context.Context, wait time.Duration) {
	if wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// Play shows the events at a multiple of their recorded pace, or at once if speed is zero.
func (r Recording) Play(ctx context.Context, speed float64, show func(events.Event)) error {
	for i, event := range r.Events {
		sleep(ctx, pause(r.Events[max(i-1, 0)].Time, event.Time, speed))
		if err := ctx.Err(); err != nil {
			return err
		}
		show(event)
	}
	return nil
}
