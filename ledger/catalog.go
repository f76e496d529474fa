package ledger

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
)

// catalogFile names its format, so that a change to Summary starts a new one.
const catalogFile = "catalog-11.gob"

// Catalog is the projection that lists the sessions. Its summaries need [Ledger.Probe].
type Catalog struct {
	Sessions map[string]*Summary
}

// Sessions lists every session, the one last active first.
func (l *Ledger) Sessions(ctx context.Context) ([]Summary, error) {
	folded, err := l.catalog(ctx)
	if err != nil {
		return nil, err
	}
	newestFirst := func(a, b *Summary) int { return cmp.Compare(b.Active, a.Active) }
	list := make([]Summary, 0, len(folded.Sessions))
	for _, summary := range slices.SortedFunc(maps.Values(folded.Sessions), newestFirst) {
		list = append(list, *summary)
	}
	l.Probe(ctx, list)
	return list, nil
}

func (l *Ledger) catalog(ctx context.Context) (folded Catalog, err error) {
	once := Projection[Catalog]{ledger: l, file: catalogFile, fold: func(ctx context.Context, c *Catalog, stored record) error {
		commit, err := l.decodeCommit(ctx, stored)
		if err != nil && !errors.Is(err, errUnreadable) {
			return err
		}
		_, session := stored.owner()
		c.fold(session, commit, err != nil)
		return nil
	}}
	err = once.Use(ctx, func(c *Catalog) { folded = *c })
	return folded, err
}

// Add folds in a commit, unless the catalog has it.
func (c *Catalog) Add(commit Commit) {
	session := commit.Events[0].Session
	if known := c.Sessions[session]; known == nil || known.Position < commit.Position {
		c.fold(session, commit, false)
	}
}

func (c *Catalog) fold(id string, commit Commit, damaged bool) {
	if c.Sessions == nil {
		c.Sessions = map[string]*Summary{}
	}
	summary := c.Sessions[id]
	if summary == nil {
		summary = &Summary{ID: id, Root: commit.Root, Status: Idle, Active: commit.Position}
		c.Sessions[id] = summary
	}
	root := c.Sessions[commit.Root]
	for _, event := range commit.Events {
		if root != nil {
			root.foldTree(summary, event.Data)
		}
		summary.fold(event)
		// A new name must not change which session `last`, `undo` and --continue mean.
		if _, renamed := event.Data.(events.SessionRenamed); !renamed {
			summary.Updated, summary.Active = event.Time, commit.Position
		}
	}
	summary.Damaged = summary.Damaged || damaged
	summary.Position = commit.Position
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
