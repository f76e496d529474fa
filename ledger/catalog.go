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
const catalogFile = "catalog-9.gob"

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
	var probes sync.WaitGroup // on a cluster, probing a suspended writer takes seconds
	for i, summary := range slices.SortedFunc(maps.Values(folded.Sessions), newestFirst) {
		list = append(list, *summary)
		if summary.Status != Idle {
			open := &list[i]
			probes.Go(func() { open.Status = open.statusWhile(l.metadata.hasWriter(ctx, open.ID)) })
		}
	}
	probes.Wait()
	waiting := map[string]bool{} // a tree waits if any of its sessions does
	for _, summary := range list {
		waiting[summary.Root] = waiting[summary.Root] || summary.Status == Waiting
	}
	for i, summary := range list {
		if summary.Status == Running && waiting[summary.ID] {
			list[i].Status = Waiting
		}
	}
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
		return Summary{}, bus.Invalid("%d sessions start with %q, such as %s and %s; give more of the id",
			len(list), name, list[0].ID, list[1].ID)
	}
}

// findChild returns the child with a name such as kamaji-2. Names are unique only within a parent, so
// PARENT/NAME is accepted too. A bare name is looked up in the working tree's newest session that has
// one.
func (l *Ledger) findChild(ctx context.Context, list []Summary, name, workspace string) (child Summary, found bool, err error) {
	at := strings.LastIndex(name, "/")
	named := slices.DeleteFunc(slices.Clone(list), func(s Summary) bool { return s.Name == "" || !strings.EqualFold(s.Name, name[at+1:]) })
	if len(named) == 0 {
		return child, false, nil
	}
	var above Summary
	if at >= 0 {
		above, err = l.Find(ctx, name[:at], workspace)
	} else {
		above, _, err = l.Newest(ctx, workspace, func(s Summary) bool {
			return slices.ContainsFunc(named, func(child Summary) bool { return child.Root == s.ID })
		})
	}
	if err != nil {
		return child, false, err
	}
	switch nearest := nearestBelow(above.ID, named, list); len(nearest) {
	case 0:
		return child, false, nil
	case 1:
		return nearest[0], true, nil
	default:
		return child, false, bus.Invalid("%d agents are called %s; "+
			"put the parent's name first, as in PARENT/%[2]s, or give an id, such as %s or %s",
			len(nearest), name[at+1:], nearest[0].ID, nearest[1].ID)
	}
}

// nearestBelow returns those of some sessions that are the fewest steps below another.
func nearestBelow(id string, wanted, all []Summary) []Summary {
	parents := []string{id}
	isChild := func(s Summary) bool { return s.Parent != nil && slices.Contains(parents, *s.Parent) }
	for depth := 0; len(parents) > 0 && depth < len(all); depth++ { // an import may hold a cycle
		if slices.ContainsFunc(wanted, isChild) {
			return slices.DeleteFunc(wanted, func(s Summary) bool { return !isChild(s) })
		}
		var next []string
		for _, s := range all {
			if isChild(s) {
				next = append(next, s.ID)
			}
		}
		parents = next
	}
	return nil
}
