package mcpserve

import (
	"sync"

	"github.com/kamaji/kamaji/ledger"
)

// maxTurns bounds a session, all of which each turn reads back.
const maxTurns = 200

// lanes are a client's sessions. A session takes one turn at a time, so a call that
// comes during another gets a second, and a slow call holds no other up.
type lanes struct {
	open func() ledger.Summary

	mu  sync.Mutex
	all []*lane
}

type lane struct {
	session ledger.Summary
	turns   int
	busy    bool
}

// take prefers the first lane, which keeps most calls in one session.
func (l *lanes) take() *lane {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, free := range l.all {
		if free.busy {
			continue
		}
		if free.turns == maxTurns {
			*free = lane{session: l.open()}
		}
		free.busy = true
		return free
	}
	l.all = append(l.all, &lane{session: l.open(), busy: true})
	return l.all[len(l.all)-1]
}

func (l *lanes) leave(taken *lane) {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken.busy = false
	taken.turns++
}
