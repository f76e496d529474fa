package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
)

// catalogFile names its format, so that a change to Summary starts a new one.
const catalogFile = "catalog-8.gob"

// catalog is the projection that lists the sessions.
type catalog struct {
	Sessions map[string]*Summary
}

// Sessions lists every session, the one last written to first.
func (l *Ledger) Sessions(ctx context.Context) ([]Summary, error) {
	folded, err := l.catalog(ctx)
	if err != nil {
		return nil, err
	}
	newestFirst := func(a, b *Summary) int { return cmp.Compare(b.Position, a.Position) }
	list := make([]Summary, 0, len(folded.Sessions))
	var asking sync.WaitGroup // on a cluster, a writer that is stopped takes seconds to tell
	for i, summary := range slices.SortedFunc(maps.Values(folded.Sessions), newestFirst) {
		list = append(list, *summary)
		if summary.Status != Idle {
			open := &list[i]
			asking.Go(func() { open.Status = open.statusWhile(l.shelf.held(ctx, open.ID)) })
		}
	}
	asking.Wait()
	return list, nil
}

func (l *Ledger) catalog(ctx context.Context) (folded catalog, err error) {
	once := Projection[catalog]{ledger: l, file: catalogFile, fold: func(ctx context.Context, c *catalog, stored record) error {
		commit, err := l.decodeCommit(ctx, stored)
		if err != nil && !errors.Is(err, errUnreadable) {
			return err
		}
		c.fold(stored, commit.Events, err != nil)
		return nil
	}}
	err = once.Use(ctx, func(c *catalog) { folded = *c })
	return folded, err
}

func (c *catalog) fold(stored record, batch []events.Event, damaged bool) {
	root, id := stored.owner()
	if c.Sessions == nil {
		c.Sessions = map[string]*Summary{}
	}
	summary := c.Sessions[id]
	if summary == nil {
		summary = &Summary{ID: id, Root: root, Status: Idle}
		c.Sessions[id] = summary
	}
	for _, event := range batch {
		summary.fold(event)
	}
	summary.Damaged = summary.Damaged || damaged
	summary.Position = stored.position
}

// Last stands for a working tree's newest top-level session in [Ledger.Find].
const Last = "last"

// Find returns the session that a user means by an id, a unique prefix of one,
// [Last], or a child's name.
func (l *Ledger) Find(ctx context.Context, name, workspace string) (Summary, error) {
	if strings.EqualFold(name, Last) {
		summary, found, err := l.Newest(ctx, workspace, func(s Summary) bool { return s.Kind != events.KindAside })
		if err == nil && !found {
			err = bus.Invalid("no session has been recorded in %s; `kamaji sessions` lists those of other workspaces", workspace)
		}
		return summary, err
	}
	list, err := l.Sessions(ctx)
	if err != nil {
		return Summary{}, err
	}
	if child, found, err := l.findChild(ctx, list, name, workspace); found || err != nil {
		return child, err
	}
	list = slices.DeleteFunc(list, func(s Summary) bool { return name == "" || !strings.HasPrefix(s.ID, strings.ToLower(name)) })
	switch len(list) {
	case 0:
		return Summary{}, bus.Invalid("there is no session %q; `kamaji sessions` lists them", name)
	case 1:
		return list[0], nil
	default:
		return Summary{}, bus.Invalid("%d sessions start with %q, such as %s and %s; give more of the id", len(list), name, list[0].ID, list[1].ID)
	}
}
