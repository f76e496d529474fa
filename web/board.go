package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/web/internal/page"
)

const (
	// A list is made anew this soon after a commit.
	listGap = 200 * time.Millisecond
	// A process that dies and a session that is forgotten commit nothing, so a list
	// is also made anew at this age.
	listAge = 2 * time.Second
	// retryGap is the wait before the ledger is followed again.
	retryGap = time.Second
)

// board knows all sessions and their open questions, whichever process has them.
// All pages share it.
type board struct {
	Options
	ceiling ceiling

	mu      sync.Mutex
	inbox   protocol.Inbox
	rights  map[string]events.Rights // of the open turns
	commits int
	fault   error

	listing sync.Mutex
	last    *overview
}

// overview is the board at one moment. It is never changed.
type overview struct {
	sessions map[string]ledger.Summary
	roots    []ledger.Summary // newest first
	asks     []page.Ask

	made    time.Time
	took    time.Duration
	commits int
}

func newBoard(options Options, top ceiling) *board {
	return &board{Options: options, ceiling: top, fault: errors.New("the open sessions have not been read yet")}
}

func (b *board) ready() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.fault
}

func (b *board) follow(ctx context.Context) {
	for {
		start, err := b.catchUp(ctx)
		if err == nil {
			err = b.Ledger.Follow(ctx, ledger.All().After(start), b.fold)
		}
		if ctx.Err() != nil || errors.Is(err, bus.ErrClosed) {
			return
		}
		b.Log.Error("lost the ledger; trying again", "error", err)
		b.change(func() { b.fault = err })
		if !pause(ctx, retryGap) {
			return
		}
	}
}

// catchUp folds the unfinished trees, for only they can have questions, and
// returns how far it read.
func (b *board) catchUp(ctx context.Context) (end ledger.Position, err error) {
	b.change(func() { b.inbox, b.rights = protocol.Inbox{}, map[string]events.Rights{} })
	list, err := b.Ledger.Sessions(ctx)
	for _, session := range list {
		end = max(end, session.Position) // the first is the newest
		if err != nil || session.Parent != nil || session.Status == ledger.Idle {
			continue
		}
		err = b.Ledger.Read(ctx, ledger.Tree(session.ID).OnDamage(func(ledger.DamageError) {}), func(commit ledger.Commit) error {
			if commit.Position > end {
				return ledger.ErrStop
			}
			return b.fold(commit)
		})
	}
	b.change(func() { b.fault = err })
	return end, err
}

func (b *board) change(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	b.commits++
}

func (b *board) fold(commit ledger.Commit) error {
	b.change(func() {
		for _, event := range commit.Events {
			b.inbox.Apply(event)
			switch data := event.Data.(type) {
			case events.TurnStarted:
				b.rights[event.Session] = data.Settings.Rights
			case events.TurnResumed:
				b.rights[event.Session] = *cmp.Or(data.Rights, new(b.rights[event.Session]))
			case events.TurnFinished:
				delete(b.rights, event.Session)
			}
		}
	})
	return nil
}

// waits reports whether a call's question is still open.
func (b *board) waits(call protocol.CallRef) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.inbox.Open, func(q protocol.Question) bool { return q.CallRef == call })
}

// recent returns the last overview while that will do. However many sessions there
// are, making overviews takes at most a fifth of the time.
func (b *board) recent(ctx context.Context) (*overview, error) {
	b.listing.Lock()
	last := b.last
	b.listing.Unlock()
	if last != nil {
		b.mu.Lock()
		keep := listAge
		if b.commits != last.commits {
			keep = listGap
		}
		b.mu.Unlock()
		if time.Since(last.made) < max(keep, 4*last.took) {
			return last, nil
		}
	}
	return b.current(ctx)
}

// current returns an overview that was begun after the call was.
func (b *board) current(ctx context.Context) (*overview, error) {
	asked := time.Now()
	b.listing.Lock()
	defer b.listing.Unlock()
	if b.last != nil && b.last.made.Add(-b.last.took).After(asked) {
		return b.last, nil
	}
	began := time.Now()
	b.mu.Lock()
	o := &overview{sessions: map[string]ledger.Summary{}, commits: b.commits}
	questions, rights := slices.Clone(b.inbox.Open), map[string]events.Rights{}
	for _, question := range questions {
		rights[question.Session] = b.rights[question.Session]
	}
	b.mu.Unlock()
	list, err := b.Ledger.Sessions(ctx)
	if err != nil {
		return nil, err
	}
	for _, session := range list {
		o.sessions[session.ID] = session
		if session.Parent == nil {
			o.roots = append(o.roots, session)
		}
	}
	for _, question := range questions {
		root := o.sessions[o.sessions[question.Session].Root]
		if root.Status != ledger.Running && root.Status != ledger.Waiting {
			continue // no process would hear the answer
		}
		ask, err := b.weigh(ctx, question, root, rights[question.Session])
		if err != nil {
			return nil, err
		}
		o.asks = append(o.asks, ask)
	}
	o.made, o.took, b.last = time.Now(), time.Since(began), o
	return o, nil
}

// weigh finds the answers to a question that keep below the ceiling.
func (b *board) weigh(ctx context.Context, question protocol.Question, root ledger.Summary, rights events.Rights) (page.Ask, error) {
	said, err := json.Marshal(question)
	ask := page.Ask{Question: question, Key: events.ContentHash(said), Root: root}
	speechless := b.ceiling.holds(root.Workspace, rights, nil)
	ask.Words = speechless == nil
	switch request := question.Permission; {
	case err != nil:
	case request == nil && speechless != nil:
		ask.Refusal = speechless.Error()
	case request == nil:
	case b.ceiling.trusts(rights):
		ask.Grants = len(request.Scope) > 0
	default:
		var here protocol.Explanation
		standing := protocol.Standing{Workspace: root.Workspace, Rights: b.ceiling.Rights}
		here, err = protocol.Explain.Call(ctx, b.Bus, protocol.Case{Standing: standing, Tool: request.Tool, Effects: request.Effects})
		if here.Ruling == protocol.RulingDeny {
			ask.Refusal = "This page may not allow it: " + here.Reason
		}
	}
	return ask, err
}

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
