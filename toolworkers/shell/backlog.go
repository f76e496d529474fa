package shell

import (
	"fmt"
	"sync"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// maxBacklog is how much of a job's unread output is sure to be kept: the newest.
const maxBacklog = 512 << 10

// backlog is the output of a job that nobody has read yet. It is masked before
// it is cut anywhere, so that no part of a key is left to be seen.
type backlog struct {
	secrets secrets.Set

	mu      sync.Mutex
	cleaner text.Cleaner
	unread  []byte
	dropped int
}

func (b *backlog) Write(piece []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unread = append(b.unread, b.cleaner.Clean(piece)...)
	if len(b.unread) > 2*maxBacklog {
		all := b.secrets.Mask(string(b.unread))
		kept := text.Tail(all, maxBacklog)
		b.unread, b.dropped = append(b.unread[:0], kept...), b.dropped+len(all)-len(kept)
	}
	return len(piece), nil
}

// take empties the backlog. Unless it is the last, it leaves what may be the start
// of a key.
func (b *backlog) take(last bool) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.secrets.Mask(string(b.unread))
	if b.dropped > 0 {
		taken = fmt.Sprintf("[... %d bytes were not kept ...]\n%s", b.dropped, taken)
	}
	b.unread, b.dropped = nil, 0
	if last {
		return taken + b.cleaner.Flush()
	}
	safe := len(taken) - b.secrets.Unfinished(taken)
	b.unread = []byte(taken[safe:])
	return taken[:safe]
}
