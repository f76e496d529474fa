package ledger

import (
	"context"
	"sync"
	"time"
)

// signer keeps a session's head close behind its commits, with nothing waiting for it.
type signer struct {
	held holding
	lag  time.Duration
	sign func(context.Context, mark)

	signing sync.Mutex // keeps heads in order

	mu      sync.Mutex
	pending mark
	timer   *time.Timer // set while a head is due
	begun   bool
}

// note signs a session's first commit at once, so that none goes without a head for long.
func (s *signer) note(last mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = last
	if s.timer == nil {
		wait := s.lag
		if !s.begun {
			wait = 0
		}
		s.timer, s.begun = time.AfterFunc(wait, s.flush), true
	}
}

// forgo drops the head that is due, and returns it.
func (s *signer) forgo() (due mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	due, s.pending, s.timer = s.pending, mark{}, nil
	return due
}

func (s *signer) flush() {
	const patience = 15 * time.Second // an election, but not a whole outage
	s.signing.Lock()
	defer s.signing.Unlock()
	if due := s.forgo(); due.Seq > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		s.sign(ctx, due)
	}
}

func (s *signer) close() {
	s.flush()
	s.held.release()
}
