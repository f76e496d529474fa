package ledger

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/bus"
)

// Family is a top-level session and its descendants, which are exported, verified
// and forgotten together.
type Family struct {
	Root string
	// Sessions is newest first. It lacks any whose events are all lost.
	Sessions []Summary
}

// Families lists every family that has events, the one last written to first.
func (l *Ledger) Families(ctx context.Context) ([]Family, error) {
	list, err := l.Sessions(ctx)
	var families []Family
	places := map[string]int{}
	for _, summary := range list {
		if _, known := places[summary.Root]; !known {
			places[summary.Root] = len(families)
			families = append(families, Family{Root: summary.Root})
		}
		family := &families[places[summary.Root]]
		family.Sessions = append(family.Sessions, summary)
	}
	return families, err
}

// FindFamily returns the family of the session that a user names, and that
// session's id. Unlike [Ledger.Find] it also knows a session of which only the
// signed head is left.
func (l *Ledger) FindFamily(ctx context.Context, name, workspace string) (Family, string, error) {
	named, err := l.Find(ctx, name, workspace)
	if errors.As(err, &bus.InvalidError{}) && name != "" {
		heads, _ := l.readHeads(ctx) // on failure, Find's error is returned
		var matches []Summary
		for session, h := range heads {
			if strings.HasPrefix(session, strings.ToLower(name)) {
				matches = append(matches, Summary{ID: session, Root: h.Root})
			}
		}
		if len(matches) == 1 && isSessionID(matches[0].Root) {
			named, err = matches[0], nil
		}
	}
	if err != nil {
		return Family{}, "", err
	}
	list, err := l.Sessions(ctx)
	list = slices.DeleteFunc(list, func(s Summary) bool { return s.Root != named.Root })
	return Family{Root: named.Root, Sessions: list}, named.ID, err
}

// WithSideQuestions adds to some families the side questions that quote their conversations.
func (l *Ledger) WithSideQuestions(ctx context.Context, families []Family) ([]Family, error) {
	all, err := l.Families(ctx)
	included := map[string]bool{}
	include := func(family Family) {
		included[family.Root] = true
		for _, session := range family.Sessions {
			included[session.ID] = true
		}
	}
	for _, family := range families {
		include(family)
	}
	// A side question may be about another, so this goes on until a pass adds none.
	for known := -1; known < len(families); {
		known = len(families)
		for _, family := range all {
			if !included[family.Root] && slices.ContainsFunc(family.Sessions, func(s Summary) bool { return included[s.About] }) {
				include(family)
				families = append(families, family)
			}
		}
	}
	return families, err
}

// QuietSince reports whether no session of the family is running, has work that waits for review, or has an event after limit.
func (f Family) QuietSince(limit time.Time) bool {
	return !slices.ContainsFunc(f.Sessions, func(s Summary) bool {
		return s.Updated.After(limit) || s.Status == Running || s.Status == Waiting || s.Unmerged
	})
}
