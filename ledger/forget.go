package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/kamaji/kamaji/events"
)

// Forget erases whole trees from the disk, damaged or not: their commits, the
// bodies that no other session refers to, their heads and the catalog. It fails
// with [ErrBusy] if one is running. If interrupted, it can be repeated.
//
// elsewhere erases what is kept of these sessions outside the ledger. It is
// called once no writer can have them, while they can still be read.
func (l *Ledger) Forget(ctx context.Context, roots []string, elsewhere func(sessions []string) error) error {
	forgotten, locks := map[string]bool{}, map[string]lockedHead{}
	for _, root := range roots {
		// A child runs only while its root does.
		held, err := l.lockHead(ctx, root, func() {})
		if err != nil {
			return err
		}
		defer held.release()
		forgotten[root] = true
		locks[root] = held
	}
	sessions, bodies, err := l.contentsOf(ctx, forgotten)
	if err != nil {
		return err
	}
	if err := elsewhere(sessions); err != nil {
		return err
	}
	// Check for shared bodies as late as possible: another session may have just stored one.
	if err := l.keepShared(ctx, forgotten, bodies); err != nil {
		return err
	}
	var under []string
	for root, held := range locks {
		if err := l.writeHead(ctx, held, root, head{Root: root, Erasing: true}); err != nil {
			return l.diagnose(ctx, err)
		}
		under = append(under, subjectPrefix+root)
	}
	for hash := range bodies {
		under = append(under, blobPrefix+hash)
	}
	if err := l.bus.Erase(ctx, under); err != nil {
		return fmt.Errorf("erase from the store: %w", err)
	}
	// Delete the heads last: after a crash, a repeat uses them to find what is left.
	err = os.RemoveAll(l.cache)
	for _, session := range sessions {
		err = errors.Join(err, l.metadata.drop(ctx, importedDir, session))
		if !forgotten[session] {
			err = errors.Join(err, l.metadata.drop(ctx, headsDir, session))
		}
	}
	for _, root := range roots {
		err = errors.Join(err, l.metadata.drop(ctx, headsDir, root))
	}
	return err
}

// contentsOf returns the sessions of some trees, and the bodies that they refer to.
func (l *Ledger) contentsOf(ctx context.Context, roots map[string]bool) ([]string, map[string]bool, error) {
	heads, err := l.readHeads(ctx)
	if err != nil {
		return nil, nil, err
	}
	sessions, bodies := maps.Clone(roots), map[string]bool{}
	for session, h := range heads {
		if roots[h.Root] {
			sessions[session] = true
		}
	}
	err = l.scan(ctx, All(), false, func(stored record) error {
		root, session := stored.owner()
		if !roots[root] {
			return nil
		}
		sessions[session] = true
		commit, err := l.decodeCommit(ctx, stored)
		if hash := stored.header.Get(headerBlob); hash != "" {
			bodies[hash] = true
		}
		for _, event := range commit.Events {
			for _, blob := range events.BlobsOf(event.Data) {
				bodies[blob.Hash] = true
			}
		}
		if errors.Is(err, errUnreadable) {
			return nil
		}
		return err
	})
	return slices.Sorted(maps.Keys(sessions)), bodies, err
}

// keepShared takes out of bodies those that a session of another tree refers to.
// In an event that this build cannot decode, any mention of the hash counts.
func (l *Ledger) keepShared(ctx context.Context, roots, bodies map[string]bool) error {
	if len(bodies) == 0 {
		return nil
	}
	keepMentioned := func(data []byte) {
		maps.DeleteFunc(bodies, func(hash string, _ bool) bool { return bytes.Contains(data, []byte(hash)) })
	}
	return l.scan(ctx, All(), false, func(stored record) error {
		if root, _ := stored.owner(); roots[root] {
			return nil
		}
		commit, err := l.decodeCommit(ctx, stored)
		for _, event := range commit.Events {
			if unknown, ok := event.Data.(events.Unknown); ok {
				keepMentioned(unknown.Raw)
			}
			for _, blob := range events.BlobsOf(event.Data) {
				delete(bodies, blob.Hash)
			}
		}
		if errors.Is(err, errUnreadable) {
			keepMentioned(stored.data)
			return nil
		}
		return err
	})
}
