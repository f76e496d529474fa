package history

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
)

// A store goes by its workspace's path. So what a session kept before its folder was
// renamed, or in another working tree of the repository, is in another store.

// otherPatience bounds the wait for another store, whose holder may be waiting for this one.
const otherPatience = 5 * time.Second

// elsewhere tries the other stores of the repository until found reports true. The site is locked.
func (s *site) elsewhere(ctx context.Context, found func(*snapshot.Store) bool) bool {
	if s.others == nil {
		s.others = []string{s.key}
		related, _ := s.options.Ledger.Related(ctx, s.Root) // with no list, nothing is found
		for _, session := range related {
			if key, dir := s.locate(session.Workspace); !slices.Contains(s.others, key) && exists(dir) {
				s.others = append(s.others, key)
			}
		}
	}
	return slices.ContainsFunc(s.others[1:], func(key string) bool {
		waiting, cancel := context.WithTimeout(ctx, otherPatience)
		defer cancel()
		other := s.store(key)
		if other.Lock(waiting) != nil {
			return false
		}
		defer other.Unlock()
		return found(other)
	})
}

// recover reports whether the site's store has some content intact, or has got it from
// the workspace or from another store.
func (s *site) recover(ctx context.Context, hash snapshot.Hash) bool {
	return s.Store.Check(hash) == nil || s.elsewhere(ctx, func(other *snapshot.Store) bool {
		return other.Check(hash) == nil && s.keepFrom(other.Open(hash)) == nil
	}) || s.Heal(hash)
}

func (s *site) keepFrom(content io.ReadCloser) error {
	defer content.Close()
	_, _, err := s.Store.Keep(content)
	return err
}

// load finds a snapshot in any store of the repository.
func (s *site) load(ctx context.Context, id string) (tree *snapshot.Tree, err error) {
	if tree, err = s.Store.Load(id); err != nil && id != "" {
		s.elsewhere(ctx, func(other *snapshot.Store) bool {
			tree, err = other.Load(id)
			return err == nil
		})
	}
	return tree, err
}
