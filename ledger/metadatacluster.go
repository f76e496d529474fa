package ledger

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kamaji/kamaji/bus"
)

// writerPresent is answered by a session's writer.
var writerPresent = bus.Endpoint[struct{}, struct{}]{Subject: "present"}

func writerAddress(session string) string { return "writer." + session }

// clusterMetadata has no file locks. A writer holds a session by answering writerPresent, which is only
// advisory: another process may take over from one that is suspended. The expected sequence on each
// commit is what prevents two writers.
type clusterMetadata struct {
	bus   *bus.Bus
	table *bus.Table
	// ownWriters excludes writers within this process, which may be slow to answer.
	ownWriters sync.Map
}

func openClusterMetadata(ctx context.Context, b *bus.Bus) (*clusterMetadata, error) {
	table, err := b.Table(ctx, "shelf", 0)
	return &clusterMetadata{bus: b, table: table}, err
}

func (s *clusterMetadata) get(ctx context.Context, kind, name string) ([]byte, bool, error) {
	return s.table.Get(ctx, kind+"."+name)
}

func (s *clusterMetadata) put(ctx context.Context, kind, name string, content []byte) error {
	return s.table.Put(ctx, kind+"."+name, content)
}

func (s *clusterMetadata) drop(ctx context.Context, kind, name string) error {
	return s.table.Delete(ctx, kind+"."+name)
}

func (s *clusterMetadata) names(ctx context.Context, kind string) ([]string, error) {
	return s.table.Keys(ctx, kind)
}

func (*clusterMetadata) location(kind, name string) string {
	return "the subject kamaji.shelf." + kind + "." + name
}

func (s *clusterMetadata) lock(ctx context.Context, session string, onContention func()) (lockedHead, error) {
	if _, taken := s.ownWriters.LoadOrStore(session, onContention); taken {
		s.hasWriter(ctx, session) // makes that writer check whether it was replaced
		return nil, ErrBusy
	}
	present, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	h := &clusterHead{store: s, session: session, stopServing: stopServing}
	_, err := writerPresent.Probe(ctx, s.bus, writerAddress(session), struct{}{})
	if err == nil {
		err = ErrBusy
	} else if errors.Is(err, bus.ErrGone) {
		err = writerPresent.ServeAt(present, s.bus, writerAddress(session), func(context.Context, struct{}) (struct{}, error) {
			if present.Err() != nil {
				return struct{}{}, bus.ErrGone
			}
			go onContention()
			return struct{}{}, nil
		})
	}
	if err != nil {
		h.release()
		return nil, err
	}
	return h, nil
}

func (s *clusterMetadata) hasWriter(ctx context.Context, session string) bool {
	_, err := writerPresent.Probe(ctx, s.bus, writerAddress(session), struct{}{})
	return !errors.Is(err, bus.ErrGone)
}

// headLag is long because each head costs as much as a commit.
func (*clusterMetadata) headLag() time.Duration { return 5 * time.Second }

type clusterHead struct {
	store       *clusterMetadata
	session     string
	stopServing context.CancelFunc
}

func (h *clusterHead) write(ctx context.Context, head []byte) error {
	return h.store.put(ctx, headsDir, h.session, head)
}

func (h *clusterHead) release() {
	h.stopServing()
	h.store.ownWriters.Delete(h.session)
}
