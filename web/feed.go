package web

import (
	"context"
	"sync"
	"time"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/web/internal/page"
)

// linger keeps a feed past its last reader, so that a move to another view of the
// session neither reads it again nor loses the reply that is being written.
const linger = 10 * time.Second

// record is a tree as far as it has been read.
type record struct {
	page.Session
	position ledger.Position
	edits    int // events that changed files
}

func newRecord(root string) record {
	return record{Session: page.Session{Tree: display.NewTree(root)}}
}

// readRecord folds what is intact of a tree. Its problems name the rest.
func readRecord(ctx context.Context, l *ledger.Ledger, root ledger.Summary, onDamage func(ledger.DamageError)) (*record, error) {
	r := new(newRecord(root.ID))
	r.Summary = root
	err := l.Read(ctx, ledger.Tree(root.ID).OnDamage(func(damage ledger.DamageError) {
		r.damaged(damage)
		onDamage(damage)
	}), r.fold)
	return r, err
}

func (r *record) fold(commit ledger.Commit) error {
	r.position, r.Events = commit.Position, append(r.Events, commit.Events...)
	for _, event := range commit.Events {
		r.Tree.Apply(event)
		switch data := event.Data.(type) {
		case events.ToolFinished:
			r.edits += len(data.Changes) + len(data.LeftOut)
		case events.FilesChanged, events.FilesUndone, events.FilesRedone:
			r.edits++
		}
	}
	return nil
}

func (r *record) damaged(damage ledger.DamageError) {
	r.Problems = append(r.Problems, damage.Error()+". Only what is intact is shown; `kamaji verify` says more.")
}

// feed is a record that is kept up with the ledger and the live text.
type feed struct {
	ctx  context.Context // ends, with the cause, when it is no longer kept up
	stop context.CancelCauseFunc
	read chan struct{}
	held int // guarded by [feeds.mu]

	mu sync.Mutex
	record
	changed chan struct{} // closed at the next change
}

func (f *feed) change(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

// caughtUp waits until it has all that was stored at its start.
func (f *feed) caughtUp() error {
	select {
	case <-f.read:
		return nil
	case <-f.ctx.Done():
		return context.Cause(f.ctx)
	}
}

func (f *feed) run(options Options, root string) error {
	fold := func(commit ledger.Commit) (err error) {
		f.change(func() { err = f.fold(commit) })
		return err
	}
	// Reading on from a position would take a damaged session's later commits for sound.
	broken := map[string]bool{}
	filter := ledger.Tree(root).Only(func(session string) bool { return !broken[session] }).OnDamage(func(damage ledger.DamageError) {
		broken[damage.Session] = true
		f.change(func() { f.damaged(damage) })
	})
	err := protocol.Live.Subscribe(f.ctx, options.Bus, root, func(delta protocol.Delta) { f.change(func() { f.Tree.Preview(delta) }) })
	if err == nil {
		err = options.Ledger.Read(f.ctx, filter, fold)
	}
	if err != nil {
		return err
	}
	close(f.read)
	return options.Ledger.Follow(f.ctx, filter.After(f.position), fold)
}

// feeds has one feed for each tree that some page shows.
type feeds struct {
	Options
	ctx context.Context

	mu   sync.Mutex
	open map[string]*feed
}

// hold returns a tree's feed, which is kept up at least until ctx ends.
func (all *feeds) hold(ctx context.Context, root string) *feed {
	all.mu.Lock()
	defer all.mu.Unlock()
	f := all.open[root]
	if f == nil || f.ctx.Err() != nil {
		f = &feed{record: newRecord(root), read: make(chan struct{}), changed: make(chan struct{})}
		f.ctx, f.stop = context.WithCancelCause(all.ctx)
		all.open[root] = f
		go func() { f.stop(f.run(all.Options, root)) }()
	}
	f.held++
	context.AfterFunc(ctx, func() {
		pause(f.ctx, linger)
		all.release(root, f)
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
