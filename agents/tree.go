package agents

import (
	"context"
	"slices"
	"sync"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/ledger"
)

// tree shares a [loop.Tree] between the drivers of its sessions, and adds what
// belongs to this process alone.
type tree struct {
	root   string
	ledger *ledger.Ledger

	mu       sync.Mutex
	state    loop.Tree
	inFlight map[string]bool // sessions with a model request, which counts as a step already
	room     chan struct{}   // holds a token for each child at work; nil for no limit
}

func newTree(from *ledger.Ledger, root string) *tree {
	return &tree{root: root, ledger: from, inFlight: map[string]bool{}}
}

// reload folds the whole tree anew.
func (t *tree) reload(ctx context.Context) error {
	return t.ledger.Read(ctx, ledger.Tree(t.root), func(commit ledger.Commit) error {
		for _, event := range commit.Events {
			t.observe(event)
		}
		return nil
	})
}

func (t *tree) observe(event events.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state.Apply(t.root, t.withoutImportedGrants(event))
	switch data := event.Data.(type) {
	case events.TurnStarted:
		if event.Session == t.root {
			t.room = nil
			if data.Settings.Limits.Parallel > 0 {
				t.room = make(chan struct{}, data.Settings.Limits.Parallel)
			}
		}
	case events.ModelReplied:
		delete(t.inFlight, event.Session)
	}
}

// with runs use under the tree's lock.
func with[Result any](t *tree, use func(*loop.Tree) Result) Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	return use(&t.state)
}

// reserve takes a step for a session's next request, or returns the end of its turn.
func (t *tree) reserve(session string) (end events.TurnFinished, over bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	spend := t.state.Spend
	spend.Steps += len(t.inFlight)
	if end, over = loop.OverBudget(t.state.Limits, spend); !over {
		t.inFlight[session] = true
	}
	return end, over
}

// spent reports whether the budget has run out since a step was reserved.
func (t *tree) spent() bool {
	return with(t, func(state *loop.Tree) bool {
		_, over := loop.OverBudget(state.Limits, state.Spend)
		return over
	})
}

func (t *tree) release(session string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.inFlight, session)
}

func (t *tree) withdraw(child string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state.Withdraw(child)
}

func (t *tree) granted() []string {
	return with(t, func(state *loop.Tree) []string { return slices.Clone(state.Grants) })
}

func (t *tree) check() events.CheckDefinition {
	return with(t, func(state *loop.Tree) events.CheckDefinition { return state.Check })
}

// seatFor returns a session's seat. The top-level one needs none.
func (t *tree) seatFor(session string) *seat {
	t.mu.Lock()
	defer t.mu.Unlock()
	if session == t.root {
		return &seat{}
	}
	return &seat{room: t.room}
}

// seat is a child's place among those that may work at once. It keeps it from
// step to step, and gives it up while it only waits for children of its own.
type seat struct {
	room chan struct{}

	mu   sync.Mutex
	held bool
}

// take returns once the seat is held or ctx has ended.
func (s *seat) take(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.room == nil || s.held {
		return
	}
	select {
	case s.room <- struct{}{}:
		s.held = true
	case <-ctx.Done():
	}
}

func (s *seat) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held {
		<-s.room
		s.held = false
	}
}
