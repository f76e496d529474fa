package ledger

import (
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
)

// findChild returns the child that a report calls by a name, such as kamaji-2. Each parent
// counts its own children, so the name may follow its parent's and a slash. Alone, it is
// sought in the working tree's newest session that has one.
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
		return child, false, bus.Invalid("%d agents are called %s; put the parent's name first, as in PARENT/%[2]s, or give an id, such as %s or %s",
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
