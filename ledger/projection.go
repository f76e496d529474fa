package ledger

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kamaji/kamaji/internal/atomicfile"
)

// cacheDir holds what can be folded again. Forgetting a session removes all of it.
const cacheDir = "cache"

// bookmark is how far a fold of the whole ledger has come.
type bookmark struct {
	Position Position  // of the last commit that was folded
	Stored   time.Time // when that commit was
	Passed   uint64    // the last position that was looked at
	Commits  uint64
}

// cached is a fold and its bookmark, as a file in the cache holds them.
type cached[State any] struct {
	Mark  bookmark
	State State
}

// Projection is a fold of the whole ledger that reads only the commits since it
// was last used, by any process. It starts again when something that it folded is
// gone. State must survive encoding/gob, and its zero value must be ready to use.
type Projection[State any] struct {
	ledger *Ledger
	file   string
	fold   func(context.Context, *State, record) error
	// saveAfter is how many commits are cheaper to fold again than to save.
	saveAfter uint64

	mu      sync.Mutex
	current *cached[State]
	saved   uint64 // commits in the file
}

// Project returns a projection that is cached under a name, which must change
// whenever State or fold does. Nothing is read until it is used. Of a damaged
// commit, fold is handed the events before the damage.
func Project[State any](l *Ledger, name string, fold func(*State, Commit)) *Projection[State] {
	const saveAfter = 32
	foldIntact := func(ctx context.Context, state *State, stored record) error {
		seen := newChainChecker()
		seen.fromMiddle = true
		commit, err := l.intact(ctx, stored, seen)
		if err == nil {
			fold(state, commit)
		}
		return err
	}
	return &Projection[State]{ledger: l, file: name + ".gob", saveAfter: saveAfter, fold: foldIntact}
}

// Use updates the state and passes it to use, which must not keep or change it.
func (p *Projection[State]) Use(ctx context.Context, use func(*State)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.catchUp(ctx); err != nil {
		return err
	}
	use(&p.current.State)
	return nil
}

func (p *Projection[State]) catchUp(ctx context.Context) error {
	l := p.ledger
	path := filepath.Join(l.cache, p.file)
	stream, err := l.streamState(ctx)
	if err != nil {
		return err
	}
	if p.current == nil {
		p.current = &cached[State]{}
		if encoded, err := os.ReadFile(path); err != nil || gob.NewDecoder(bytes.NewReader(encoded)).Decode(p.current) != nil {
			p.current = &cached[State]{}
		}
		p.saved = p.current.Mark.Commits
	}
	if !l.bookmarkValid(ctx, p.current.Mark, stream) {
		p.current, p.saved = &cached[State]{}, 0
	}
	mark := &p.current.Mark
	if mark.Commits == stream.Msgs {
		return nil
	}
	err = l.scan(ctx, All().After(mark.Position), false, func(stored record) error {
		err := p.fold(ctx, &p.current.State, stored)
		if err == nil {
			*mark = bookmark{Position: stored.position, Stored: stored.time, Passed: uint64(stored.position), Commits: mark.Commits + 1}
		}
		return err
	})
	if err != nil {
		return err
	}
	// Positions past the last commit may have been erased.
	mark.Passed = max(mark.Passed, stream.LastSeq)
	var encoded bytes.Buffer
	if mark.Commits > p.saved+p.saveAfter && gob.NewEncoder(&encoded).Encode(p.current) == nil {
		_ = atomicfile.WriteCache(path, encoded.Bytes())
		p.saved = mark.Commits
	}
	return nil
}

func (l *Ledger) streamState(ctx context.Context) (state jetstream.StreamState, err error) {
	err = l.request(ctx, func(ctx context.Context) error {
		stream, err := l.bus.JetStream().Stream(ctx, streamName)
		if err == nil {
			state = stream.CachedInfo().State
		}
		return err
	})
	if err != nil {
		return state, fmt.Errorf("read the ledger: %w", err)
	}
	return state, nil
}

// bookmarkValid reports whether the stream still has all that was folded. Counts are not enough: a
// truncated store reuses positions.
func (l *Ledger) bookmarkValid(ctx context.Context, mark bookmark, state jetstream.StreamState) bool {
	if mark.Commits == 0 || mark.Passed > state.LastSeq || mark.Commits+state.LastSeq-mark.Passed != state.Msgs {
		return false
	}
	if uint64(mark.Position) == state.LastSeq {
		return mark.Stored.Equal(state.LastTime)
	}
	last, err := l.recordAt(ctx, mark.Position)
	return err == nil && mark.Stored.Equal(last.time)
}
