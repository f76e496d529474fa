// Package consciousness is the tracker: a service that measures how agents have
// behaved, and keeps the lessons of their fixed mistakes. Its state is a fold of
// the ledger, which it reads only when it is asked something.
package consciousness

import (
	"context"
	"errors"
	"maps"
	"slices"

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

// viewOf is view for all the workspaces of a workspace's repository, or for every one for "".
func viewOf[View any](ctx context.Context, t *tracker, workspace string, draw func(*mind.State, ...string) View) (drawn View, err error) {
	workspaces := map[string]bool{workspace: true}
	if workspace != "" {
		related, err := t.Ledger.Related(ctx, workspace)
		if err != nil {
			return drawn, err
		}
		for _, session := range related {
			workspaces[session.Workspace] = true
		}
	}
	return view(ctx, t, func(state *mind.State) View { return draw(state, slices.Collect(maps.Keys(workspaces))...) })
}

func lister[Item any](t *tracker, list func(*mind.State, ...string) []Item) func(context.Context, protocol.MindQuery) ([]Item, error) {
	return func(ctx context.Context, query protocol.MindQuery) ([]Item, error) {
		items, err := viewOf(ctx, t, query.Workspace, list)
		return first(items, query.Limit), err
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
	return viewOf(ctx, t, query.Workspace, func(state *mind.State, workspaces ...string) protocol.Mind {
		marked := map[string]bool{}
		for session, workspace := range state.Taught() { // each is tried again at the next reading
			if t.Ledger.WasImported(session, 1) {
				_ = t.Ledger.Flag(ctx, importedFlag)
			} else if !marked[workspace] {
				marked[workspace] = true
				_, _ = t.expect(ctx, workspace)
			}
		}
		return state.Status(workspaces...)
	})
}

// thoughts reads sessions, newest first, until no other can have a newer thought.
func (t *tracker) thoughts(ctx context.Context, query protocol.MindQuery) ([]protocol.Thought, error) {
	thinkers, err := viewOf(ctx, t, query.Workspace, (*mind.State).Thinkers)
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
