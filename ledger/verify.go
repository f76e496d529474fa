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
	// Faults are the problems that belong to no event.
	Faults []string `json:"faults,omitempty"`
	// Signer is the fingerprint of the key that signed what is signed.
	Signer string `json:"signer,omitempty"`
	// Unsigned lists the sessions whose last event this ledger's key has not
	// signed, so that the loss of it would not show. A crash can cause that.
	Unsigned []string `json:"unsigned,omitempty"`
	// Unfinished lists imports and erasures that are under way or were cut short.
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
	heads, seen, err := l.expectedHeads(ctx, scope)
	if err != nil {
		return Report{}, err
	}
	report := Report{SetAside: setAside}
	bodies, others := map[string]bool{}, map[string]DamageError{}
	err = l.scan(ctx, scope, false, func(stored record) error {
		commit, err := l.intact(ctx, stored, seen)
		report.Events += len(commit.Events)
		for _, event := range commit.Events {
			err = errors.Join(err, l.checkBodies(ctx, event, bodies, others, func(exportBody) {}))
		}
		return err
	})
	if err != nil {
		return Report{}, err
	}
	seen.end()
	report.Signer, _ = l.Fingerprint() // with no key, every session is unsigned
	if err := l.checkHeads(ctx, heads, seen, others, &report); err != nil {
		return Report{}, err
	}
	report.tally(seen, others, len(bodies))
	return report, nil
}

// checkHeads allows for what other processes have done since the heads were read.
func (l *Ledger) checkHeads(
	ctx context.Context, before map[string]head, seen *chainChecker, others map[string]DamageError, report *Report,
) error {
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
			problem := "has a signed head that was altered: " + l.metadata.location(headsDir, session)
			others[session] = DamageError{Session: session, Seq: max(reached, 1), Problem: problem}
		case h.Erasing, h.Root == "" && before[session].Root != "", root.Erasing:
			delete(seen.damaged, session)
			delete(others, session)
		case unfinished != nil, seen.broken(session):
		case h.Seq < reached && !l.metadata.hasWriter(ctx, session), h.Seq > 0 && !l.trustsSignature(h):
			report.Unsigned = append(report.Unsigned, session)
		}
		if unfinished != nil {
			report.Unfinished = append(report.Unfinished, unfinished.Error())
		}
	}
	return nil
}

// tally adds the broken chains, which matter more than a session's other damage.
func (r *Report) tally(seen *chainChecker, others map[string]DamageError, bodies int) {
	r.Sessions, r.Bodies = len(seen.reached), bodies
	for session, damage := range seen.damaged {
		others[session] = damage
		if damage.Seq == 1 {
			r.Sessions++
		}
	}
	r.Damage = sortedDamage(others)
}

// expectedHeads reads the heads in a scope. Call it before reading the events, since sessions may grow.
func (l *Ledger) expectedHeads(ctx context.Context, scope Filter) (map[string]head, *chainChecker, error) {
	heads, err := l.readHeads(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("read the signed heads: %w", err)
	}
	seen := newChainChecker()
	for session, h := range heads {
		if scope.session != "" && scope.session != h.Root {
			delete(heads, session)
		} else if h.Seq > 0 && !heads[h.Root].Erasing {
			seen.expected[session] = h.mark
		}
	}
	return heads, seen, nil
}

func (h head) forged(session string) bool {
	return h.corrupt || !h.absent() && !h.verifies(h.statement(session))
}

// trustsSignature accepts any key on a cluster, where each writer has its own and the NATS roles control
// who may write a head.
func (l *Ledger) trustsSignature(h head) bool {
	if l.bus.External() {
		return !h.absent()
	}
	key, err := l.key()
	return err == nil && bytes.Equal(h.Key, publicKey(key))
}

// checkBodies reads each body once, passes it to each, and records the first loss in each session.
func (l *Ledger) checkBodies(
	ctx context.Context, event events.Event, held map[string]bool, losses map[string]DamageError, each func(exportBody),
) error {
	for _, blob := range events.BlobsOf(event.Data) {
		if _, checked := held[blob.Hash]; !checked {
			content, err := l.Blob(ctx, blob.Hash)
			if err != nil && !errors.Is(err, ErrNoBlob) {
				return err
			}
			held[blob.Hash] = err == nil
			each(exportBody{Kind: kindBody, Hash: blob.Hash, Content: content, Lost: err != nil})
		}
		if !held[blob.Hash] {
			noteLoss(losses, event, blob.Hash)
		}
	}
	return nil
}

func noteLoss(losses map[string]DamageError, event events.Event, hash string) {
	if _, noted := losses[event.Session]; !noted {
		problem := fmt.Sprintf("refers to a body that is missing or was altered (%.12s)", hash)
		losses[event.Session] = DamageError{Session: event.Session, Seq: event.Seq, Problem: problem}
	}
}
