// Package consciousness is the tracker: a service that measures how agents have
// behaved, and keeps the lessons of their fixed mistakes. Its state is a fold of
// the ledger, which it reads only when it is asked something.
package consciousness

import (
	"context"
	"errors"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/consciousness/internal/mind"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

// Options configure the service.
type Options struct {
	Bus    *bus.Bus
	Ledger *ledger.Ledger
}

type tracker struct {
	Options
	state *ledger.Projection[mind.State]
}

// Serve answers the tracker's requests until ctx ends.
func Serve(ctx context.Context, options Options) error {
	t := &tracker{Options: options, state: ledger.Project(options.Ledger, mind.Format, func(state *mind.State, commit ledger.Commit) {
		for _, event := range commit.Events {
			state.Apply(event)
		}
	})}
	return errors.Join(
		protocol.ReadMind.Serve(ctx, t.Bus, t.status),
		protocol.ListThoughts.Serve(ctx, t.Bus, t.thoughts),
		protocol.ListInquiries.Serve(ctx, t.Bus, lister(t, (*mind.State).Inquiries)),
		protocol.ListLessons.Serve(ctx, t.Bus, lister(t, (*mind.State).Lessons)),
		protocol.ListPersonalities.Serve(ctx, t.Bus, lister(t, (*mind.State).Personalities)),
		protocol.DeleteLesson.Serve(ctx, t.Bus, t.deleteLesson),
		protocol.RecallLessons.Serve(ctx, t.Bus, t.recall),
		protocol.ExpectLesson.Serve(ctx, t.Bus, t.expect),
	)
}

// view draws something from the state as it is now.
func view[View any](ctx context.Context, t *tracker, draw func(*mind.State) View) (drawn View, err error) {
	err = t.state.Use(ctx, func(state *mind.State) { drawn = draw(state) })
	return drawn, err
}

func lister[Item any](t *tracker, list func(*mind.State, string) []Item) func(context.Context, protocol.MindQuery) ([]Item, error) {
	return func(ctx context.Context, query protocol.MindQuery) ([]Item, error) {
		return view(ctx, t, func(state *mind.State) []Item { return first(list(state, query.Workspace), query.Limit) })
	}
}

func first[Item any](items []Item, limit int) []Item {
	if limit > 0 && len(items) > limit {
		return items[:limit]
	}
	return items
}

// status also marks the workspaces whose lessons came unannounced, as by an import.
func (t *tracker) status(ctx context.Context, query protocol.MindQuery) (protocol.Mind, error) {
	return view(ctx, t, func(state *mind.State) protocol.Mind {
		for _, workspace := range state.Taught() {
			_, _ = t.expect(ctx, workspace) // it is tried again at the next reading
		}
		return state.Status(query.Workspace)
	})
}

// thoughts reads sessions, newest first, until no other can have a newer thought.
func (t *tracker) thoughts(ctx context.Context, query protocol.MindQuery) ([]protocol.Thought, error) {
	thinkers, err := view(ctx, t, func(state *mind.State) []mind.Thinker { return state.Thinkers(query.Workspace) })
	var thoughts []protocol.Thought
	for _, thinker := range thinkers {
		if err != nil || query.Limit > 0 && len(thoughts) == query.Limit && thoughts[query.Limit-1].Time.After(thinker.Last) {
			break
		}
		err = t.Ledger.Read(ctx, ledger.Session(thinker.Session).OnDamage(func(ledger.DamageError) {}), func(commit ledger.Commit) error {
			for _, event := range commit.Events {
				if thought, ok := thinker.Thought(event); ok {
					thoughts = append(thoughts, thought)
				}
			}
			return nil
		})
		if query.Limit > 0 {
			thoughts = first(mind.NewestFirst(thoughts), query.Limit)
		}
	}
	return mind.NewestFirst(thoughts), err
}
