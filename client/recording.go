package client

import (
	"context"
	"io"
	"os"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/ledger"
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

// Recording reads a tree from the ledger. If it is damaged, the intact start comes with the error.
func (c *Client) Recording(ctx context.Context, root string) (Recording, error) {
	recorded, err := c.ledger.Events(ctx, ledger.Tree(root))
	return Recording{Events: recorded, Blob: c.ledger.Blob, Local: true}, err
}

// maxReplayed bounds an export that is held in memory.
const maxReplayed = 1 << 30

// ReadRecording reads and checks an exported file.
func ReadRecording(from io.Reader) (Recording, error) {
	tooLarge := Invalid("only %d GiB can be replayed from a file; run `kamaji import` on it, and replay a session by its id",
		maxReplayed>>30)
	if file, ok := from.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > maxReplayed {
			return Recording{}, tooLarge
		}
	}
	limited := &io.LimitedReader{R: from, N: maxReplayed + 1} // a pipe has no size
	export, err := ledger.ReadExport(limited)
	switch {
	case limited.N == 0:
		return Recording{}, tooLarge
	case err != nil:
		return Recording{}, err
	}
	return Recording{Events: export.Events, Blob: export.Blob}, nil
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

// Play shows the events at a multiple of their recorded pace, or at once if speed is zero.
func (r Recording) Play(ctx context.Context, speed float64, show func(events.Event)) error {
	const longestPause = 5 * time.Second
	for i, event := range r.Events {
		if i > 0 && speed > 0 {
			recorded := min(event.Time.Sub(r.Events[i-1].Time), longestPause)
			select {
			case <-ctx.Done():
			case <-time.After(time.Duration(min(float64(recorded)/speed, float64(time.Hour)))):
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		show(event)
	}
	return nil
}
