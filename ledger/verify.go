package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kamaji/kamaji/events"
)

// Report is what a check of the ledger or of an export found.
type Report struct {
	Sessions int `json:"sessions"`
	Events   int `json:"events"` // that are intact
	Bodies   int `json:"bodies"`
	// Damage holds the first fault of each damaged session.
	Damage []DamageError `json:"damage,omitempty"`
	// Faults are those that lie in no event.
	Faults []string `json:"faults,omitempty"`
	// Signer is the fingerprint of the key that signed what is signed.
	Signer string `json:"signer,omitempty"`
	// Unsigned lists the sessions whose last event this ledger's key has not
	// signed, so that the loss of it would not show. A crash can cause that.
	Unsigned []string `json:"unsigned,omitempty"`
	// Unfinished tells of imports and erasures that are under way or were cut short.
	Unfinished []string `json:"unfinished,omitempty"`
	// SetAside lists the files that hold damaged bytes taken out of the store.
	SetAside []string `json:"set_aside,omitempty"`
}

// Err returns all that is wrong, or nil if nothing was altered or lost.
func (r Report) Err() error {
	var all []error
	for _, damage := range r.Damage {
		all = append(all, damage)
	}
	for _, fault := range r.Faults {
		all = append(all, errors.New(fault))
	}
	return errors.Join(all...)
}

// Verify checks the sessions of [All] or of a [Tree]: the store's own checksums,
// each chain, each signed head and each body. Its error is for a check that
// could not be made.
func (l *Ledger) Verify(ctx context.Context, scope Filter) (Report, error) {
	setAside, err := l.bus.Inspect(ctx)
	if err != nil {
		return Report{}, err
	}
	heads, seen, err := l.promises(ctx, scope)
	if err != nil {
		return Report{}, err
	}
	report, bodies, others := Report{SetAside: setAside}, map[string]bool{}, map[string]DamageError{}
	err = l.scan(ctx, scope, false, func(stored record) error {
		commit, err := l.intact(ctx, stored, seen)
		report.Events += len(commit.Events)
		for _, event := range commit.Events {
			err = errors.Join(err, l.checkBodies(ctx, event, bodies, others))
		}
		return err
	})
	if err != nil {
		return Report{}, err
	}
	seen.end()
	report.Signer, _ = l.Fingerprint() // with no key, every session is unsigned
	if err := l.judgeHeads(ctx, heads, seen, others, &report); err != nil {
		return Report{}, err
	}
	report.tally(seen, others, len(bodies))
	return report, nil
}

// judgeHeads allows for what other processes have done since the heads were read.
func (l *Ledger) judgeHeads(ctx context.Context, before map[string]head, seen *chains, others map[string]DamageError, report *Report) error {
	sessions := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(seen.reached)))
	for _, session := range slices.Compact(slices.Sorted(slices.Values(sessions))) {
		h, err := l.readHead(ctx, session)
		root := h
		if err == nil && h.Root != session {
			root, err = l.readHead(ctx, h.Root)
		}
		if err != nil {
			return err
		}
		reached := seen.reached[session].Seq
		unfinished := h.unfinished(session, reached)
		switch {
		case h.forged(session):
			others[session] = DamageError{Session: session, Seq: max(reached, 1), Problem: "has a signed head that was altered: " + l.shelf.where(headsDir, session)}
		case h.Erasing, h.Root == "" && before[session].Root != "", root.Erasing:
			delete(seen.damaged, session)
			delete(others, session)
		case unfinished != nil, seen.broken(session):
		case h.Seq < reached && !l.shelf.held(ctx, session), h.Seq > 0 && !l.vouchedFor(h):
			report.Unsigned = append(report.Unsigned, session)
		}
		if unfinished != nil {
			report.Unfinished = append(report.Unfinished, unfinished.Error())
		}
	}
	return nil
}

// tally adds the broken chains, which matter more than a session's other damage.
func (r *Report) tally(seen *chains, others map[string]DamageError, bodies int) {
	r.Sessions, r.Bodies = len(seen.reached), bodies
	for session, damage := range seen.damaged {
		others[session] = damage
		if damage.Seq == 1 {
			r.Sessions++
		}
	}
	r.Damage = inOrder(others)
}

// promises reads the heads in a scope. It comes before the events, which may grow.
func (l *Ledger) promises(ctx context.Context, scope Filter) (map[string]head, *chains, error) {
	heads, err := l.readHeads(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("read the signed heads: %w", err)
	}
	seen := newChains()
	for session, h := range heads {
		if scope.session != "" && scope.session != h.Root {
			delete(heads, session)
		} else if h.Seq > 0 && !heads[h.Root].Erasing {
			seen.promised[session] = h.mark
		}
	}
	return heads, seen, nil
}

func (h head) forged(session string) bool {
	return h.garbled || !h.absent() && !h.holdsFor(h.statement(session))
}

// vouchedFor takes any key on a cluster, where each writer has its own, and the
// roles say who may write a head.
func (l *Ledger) vouchedFor(h head) bool {
	if l.bus.External() {
		return !h.absent()
	}
	key, err := l.key()
	return err == nil && bytes.Equal(h.Key, publicKey(key))
}

// checkBodies reads each body once, and notes the first loss in each session.
func (l *Ledger) checkBodies(ctx context.Context, event events.Event, held map[string]bool, losses map[string]DamageError) error {
	for _, blob := range events.BlobsOf(event.Data) {
		if _, checked := held[blob.Hash]; !checked {
			_, err := l.Blob(ctx, blob.Hash)
			if err != nil && !errors.Is(err, ErrNoBlob) {
				return err
			}
			held[blob.Hash] = err == nil
		}
		if !held[blob.Hash] {
			noteLoss(losses, event, blob.Hash)
		}
	}
	return nil
}

func noteLoss(losses map[string]DamageError, event events.Event, hash string) {
	if _, noted := losses[event.Session]; !noted {
		losses[event.Session] = DamageError{Session: event.Session, Seq: event.Seq, Problem: fmt.Sprintf("refers to a body that is missing or was altered (%.12s)", hash)}
	}
}
