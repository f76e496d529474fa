package web

import (
	"context"
	"sync"
	"time"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/internal/clock"
	"github.com/kamaji/kamaji/web/internal/page"
)

// keepFeedFor keeps a feed past its last reader, so that a move to another view of the
// session neither reads it again nor loses the reply that is being written.
const keepFeedFor = 10 * time.Second

// feed is an open session, which all the pages that show it share.
type feed struct {
	*client.Session
	ctx    context.Context // ends, with the cause, when it is no longer kept up
	stop   context.CancelCauseFunc
	loaded chan struct{}
	held   int // guarded by [feeds.mu]

	mu      sync.Mutex
	shown   page.Session
	changed chan struct{} // closed at the next change
}

func (f *feed) receive(update client.Update) {
	switch update := update.(type) {
	case client.Loaded:
		close(f.loaded)
	case client.Lost:
		f.stop(update.Err)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.shown.Update(update)
	close(f.changed)
	f.changed = make(chan struct{})
}

// caughtUp waits until it has all that was stored at its start.
func (f *feed) caughtUp() error {
	select {
	case <-f.loaded:
		return nil
	case <-f.ctx.Done():
		return context.Cause(f.ctx)
	}
}

// feeds has one feed for each tree that some page shows.
type feeds struct {
	Options
	ctx context.Context
	// track is given every feed's updates.
	track func(client.Update)

	mu   sync.Mutex
	open map[string]*feed
}

// hold returns a tree's feed, which is kept up at least until ctx ends.
func (all *feeds) hold(ctx context.Context, root client.Summary) *feed {
	all.mu.Lock()
	defer all.mu.Unlock()
	f := all.open[root.ID]
	if f == nil || f.ctx.Err() != nil {
		f = &feed{shown: page.NewSession(root), loaded: make(chan struct{}), changed: make(chan struct{})}
		f.ctx, f.stop = context.WithCancelCause(all.ctx)
		f.Session = all.Client.Open(f.ctx, root, func(update client.Update) {
			all.track(update)
			f.receive(update)
		})
		all.open[root.ID] = f
	}
	f.held++
	context.AfterFunc(ctx, func() {
		_ = clock.Sleep(f.ctx, keepFeedFor)
		all.release(root.ID, f)
	})
	return f
}

func (all *feeds) release(root string, f *feed) {
	all.mu.Lock()
	defer all.mu.Unlock()
	f.held--
	if f.held > 0 {
		return
	}
	f.stop(nil)
	if all.open[root] == f {
		delete(all.open, root)
	}
}
