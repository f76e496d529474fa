package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/kamaji/kamaji/events"
)

// Filter picks the commits to read.
type Filter struct {
	subject  string
	session  string // whose head a full read must reach
	after    Position
	only     func(session string) bool
	onDamage func(DamageError)
}

// Session picks one session's commits.
func Session(id string) Filter { return Filter{subject: subject("*", id), session: id} }

// Tree picks the commits of a top-level session and all its descendants.
func Tree(root string) Filter { return Filter{subject: subject(root, "*"), session: root} }

// All picks every commit. So that one session's damage does not hide the others,
// it reads past damage as [Filter.OnDamage] does.
func All() Filter { return Filter{subject: subjectPrefix + ">", onDamage: func(DamageError) {}} }

// After leaves out the commits up to and including a position.
func (f Filter) After(position Position) Filter {
	f.after = position
	return f
}

// Only leaves out other sessions' commits, without decoding them.
func (f Filter) Only(wanted func(session string) bool) Filter {
	f.only = wanted
	return f
}

// OnDamage makes a read continue past damage. It skips the rest of a damaged session, and calls report
// once for it.
func (f Filter) OnDamage(report func(DamageError)) Filter {
	f.onDamage = report
	return f
}

// ErrStop ends a read without error when the callback returns it.
var ErrStop = errors.New("stop reading")

// Read passes the commits stored so far to each, in order. It fails with a [DamageError] after a
// session's last intact event.
func (l *Ledger) Read(ctx context.Context, filter Filter, each func(Commit) error) error {
	return l.read(ctx, filter, false, each)
}

// Follow is Read that goes on with new commits, until ctx ends or each fails.
func (l *Ledger) Follow(ctx context.Context, filter Filter, each func(Commit) error) error {
	return l.read(ctx, filter, true, each)
}

// Events returns all the events that a filter picks, in order.
func (l *Ledger) Events(ctx context.Context, filter Filter) ([]events.Event, error) {
	var all []events.Event
	err := l.Read(ctx, filter, func(commit Commit) error {
		all = append(all, commit.Events...)
		return nil
	})
	return all, err
}

func (l *Ledger) read(ctx context.Context, filter Filter, follow bool, each func(Commit) error) error {
	seen := newChainChecker()
	seen.fromMiddle = filter.after > 0
	// The head is read first, because the session may be growing.
	if !seen.fromMiddle {
		h, err := l.readHead(ctx, filter.session)
		if err != nil {
			return err
		}
		if h.Seq > 0 && !h.Erasing {
			seen.expected[filter.session] = h.mark
		}
	}
	reported := map[string]bool{}
	report := func(session string) error {
		damage, broken := seen.damaged[session]
		switch {
		case !broken || reported[session]:
		case filter.onDamage == nil:
			return fmt.Errorf("%w; `kamaji verify` says how to salvage it", damage)
		default:
			reported[session] = true
			filter.onDamage(damage)
		}
		return nil
	}
	err := l.scan(ctx, filter, follow, func(stored record) error {
		commit, err := l.intact(ctx, stored, seen)
		if err == nil && len(commit.Events) > 0 {
			err = each(commit)
		}
		if err != nil {
			return err
		}
		_, session := stored.owner()
		return report(session)
	})
	switch {
	case errors.Is(err, ErrStop):
		return nil
	case err != nil:
		return err
	}
	seen.end()
	return report(filter.session)
}

// intact returns the part of a commit that continues its session. Damage is not
// an error: it is noted in seen.
func (l *Ledger) intact(ctx context.Context, stored record, seen *chainChecker) (Commit, error) {
	commit, err := l.decodeCommit(ctx, stored)
	if err != nil && !errors.Is(err, errUnreadable) {
		return Commit{}, err
	}
	for i, event := range commit.Events {
		if !seen.extend(event) {
			commit.Events = commit.Events[:i]
			break
		}
	}
	if _, session := stored.owner(); err != nil {
		seen.fail(session, err.Error())
	}
	return commit, nil
}
