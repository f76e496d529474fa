package web

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/web/internal/page"
)

// turns are those that the page has started. They outlast it, and those that run in
// this process end with ctx.
type turns struct {
	Options
	ctx context.Context

	mu      sync.Mutex
	running sync.WaitGroup
	queued  map[string]*queuedTurn
	failed  map[string]error // why a session's last turn broke off, which no event tells
}

// queuedTurn is a remote turn that could not begin at once.
type queuedTurn struct {
	page.Queued
	session  ledger.Summary // stands in for one that the ledger does not have yet
	after    ledger.Position
	withdraw context.CancelFunc
}

// start returns when a turn is in the ledger, is known to wait in the queue, or has
// been refused. after is the session's last commit.
func (t *turns) start(ctx context.Context, request protocol.TurnRequest, after ledger.Position) error {
	ctx, settle := context.WithCancelCause(ctx)
	defer settle(nil)
	t.mu.Lock()
	if err := t.ctx.Err(); err != nil {
		t.mu.Unlock()
		return err
	}
	delete(t.failed, request.Session)
	t.running.Go(func() {
		err := t.run(request, after, func() { settle(ledger.ErrStop) })
		if err == nil {
			err = ledger.ErrStop
		} else if ctx.Err() != nil && t.ctx.Err() == nil { // no one waits for it any more
			t.fail(request.Session, err)
		}
		settle(err)
	})
	t.mu.Unlock()
	return t.Ledger.Follow(ctx, ledger.Session(request.Session).After(after), func(commit ledger.Commit) error {
		for _, event := range commit.Events {
			if _, started := event.Data.(events.TurnStarted); started || request.Resume {
				return ledger.ErrStop
			}
		}
		return nil
	})
}

// run calls waits whenever it hears that the turn cannot begin yet.
func (t *turns) run(request protocol.TurnRequest, after ledger.Position, waits func()) error {
	ctx, end := context.WithCancelCause(context.WithoutCancel(t.ctx))
	var parting error
	if t.Remote {
		parting = bus.ErrAbandoned
	}
	defer context.AfterFunc(t.ctx, func() { end(parting) })()
	turn := &queuedTurn{Queued: page.Queued{Text: request.Message.Text}, after: after, withdraw: func() { end(nil) }}
	turn.session = ledger.Summary{
		ID: request.Session, Workspace: request.Workspace, Title: text.OneLine(request.Message.Text, 80),
		Kind: "queued", Status: ledger.Waiting, Updated: time.Now(),
	}
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		end(nil)
		if t.queued[request.Session] == turn {
			delete(t.queued, request.Session)
		}
	}()
	err := protocol.Waiting.Subscribe(ctx, t.Bus, request.Session, func(reason string) {
		t.mu.Lock()
		defer t.mu.Unlock()
		if ctx.Err() == nil {
			turn.Reason, t.queued[request.Session] = reason, turn
			waits()
		}
	})
	if err != nil {
		return err
	}
	outcome, err := protocol.RunTurn.Call(ctx, t.Bus, request)
	if err == nil {
		t.Log.Info("a turn ended", "session", request.Session, "reason", outcome.Reason)
	}
	return err
}

func (t *turns) fail(session string, err error) {
	t.Log.Error("a turn broke off", "session", session, "error", err)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.failed[session] = err
}

func (t *turns) failures(session string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.failed[session]; err != nil {
		return []string{"The turn broke off: " + err.Error()}
	}
	return nil
}

// unbegun returns a session's queued turn, unless the overview shows that it has begun.
func (t *turns) unbegun(o *overview, session string) *queuedTurn {
	t.mu.Lock()
	defer t.mu.Unlock()
	if turn := t.queued[session]; turn != nil && o.sessions[session].Position <= turn.after {
		return new(*turn)
	}
	return nil
}

// unrecorded lists the new sessions that are only in the queue, newest first.
func (t *turns) unrecorded(o *overview) (list []ledger.Summary) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, turn := range t.queued {
		if _, recorded := o.sessions[id]; !recorded {
			list = append(list, turn.session)
		}
	}
	slices.SortFunc(list, func(a, b ledger.Summary) int { return b.Updated.Compare(a.Updated) })
	return list
}

// wait returns when all have ended or been let go of, once ctx has ended.
func (t *turns) wait() {
	t.mu.Lock()
	<-t.ctx.Done() // under the lock, so that none starts later
	t.mu.Unlock()
	t.running.Wait()
}
