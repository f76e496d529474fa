package web

import (
	"context"
	"sync"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/web/internal/page"
)

// reviews holds what the user has dropped and commented in each session, which no event tells.
// All pages share it, so a review begun in one goes on in another.
type reviews struct {
	mu      sync.Mutex
	open    map[string]*review // by top-level session
	changed chan struct{}      // closed at the next change
}

type review struct {
	page.Review
	loaded *client.Review
	stop   context.CancelFunc // of the accept that is under way, if one is
}

func newReviews() *reviews { return &reviews{open: map[string]*review{}, changed: make(chan struct{})} }

// edit changes a session's review, and wakes the pages.
func (all *reviews) edit(session string, change func(*review)) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.open[session] == nil {
		all.open[session] = &review{}
	}
	change(all.open[session])
	close(all.changed)
	all.changed = make(chan struct{})
}

// show loads some changes, unless they are the ones loaded: another page may show another turn.
func (r *review) show(changes *client.Review) {
	if r.loaded != changes {
		r.loaded = changes
		r.Load(*changes)
	}
}

// unload frees a session's changes, and keeps what the user has dropped and commented.
func (all *reviews) unload(session string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if r := all.open[session]; r != nil {
		r.show(&client.Review{})
	}
}

// stopAccept reports whether one was under way.
func (all *reviews) stopAccept(session string) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	r := all.open[session]
	if r == nil || r.stop == nil {
		return false
	}
	r.stop()
	return true
}
