// Package server runs one MCP server: it starts it on first use, watches it,
// starts it again and stops it, in a session's process or in one of its own.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/workspace/secrets"
)

const (
	defaultStartup = time.Minute // a first run of npx downloads the server
	defaultTimeout = 10 * time.Minute
	maxBackOff     = time.Minute
	// maxWait is the longest back-off that a call sits out. It fails at once on a longer one.
	maxWait = 2 * time.Second
)

var errStopped = errors.New("was stopped")

// Spec is all that it takes to run a server.
type Spec struct {
	mcpconfig.Server
	// Environ is what every server gets, besides its own Env.
	Environ   []string `json:"environ"`
	Workspace string   `json:"workspace"`
	// Private folders are out of the sandbox's sight.
	Private []string `json:"private"`
	Board   Board    `json:"board"`
}

func seconds(given float64, fallback time.Duration) time.Duration {
	return cmp.Or(time.Duration(given*float64(time.Second)), fallback)
}

// Confine returns what a server in the sandbox is held to.
type Confine func(context.Context) (events.Confinement, error)

// Server is one copy of a server. It starts nothing until it is asked something.
type Server struct {
	spec    Spec
	confine Confine
	masks   secrets.Set
	timing  timing

	mu       sync.Mutex
	link     *link // the latest, which may have ended
	closed   bool
	failures int // in a row, with no answered request or long life between them
	retryAt  time.Time
	greeting greeting // the one that last worked
	status   Status
	post     *post
}

// New returns a server that has not been started.
func New(spec Spec, confine Confine) *Server {
	return &Server{spec: spec, confine: confine, masks: spec.Masks(), timing: defaultTiming(), status: spec.stopped()}
}

// backOff is the wait before a start. One crash costs none.
func backOff(failures int) time.Duration {
	if failures < 2 {
		return 0
	}
	return min(500*time.Millisecond<<min(failures-2, 10), maxBackOff)
}

// Running reports whether the server is up, or on its way.
func (s *Server) Running() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.link != nil && s.link.life.Err() == nil
}

// current returns the link, and begins one if there is none and the back-off is
// within patience.
func (s *Server) current(patience time.Duration) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errStopped
	}
	previous := s.link
	if previous != nil && previous.life.Err() == nil {
		return previous, nil
	}
	if wait := time.Until(s.retryAt); wait > patience {
		return nil, fmt.Errorf("is tried again in %s; last time it %w", wait.Round(time.Second), context.Cause(previous.life))
	}
	l, at := newLink(), s.retryAt
	s.link = l
	go s.live(l, previous, at)
	return l, nil
}

// connected waits until the server has answered, or failed to.
func (s *Server) connected(ctx context.Context) (*link, error) {
	l, err := s.current(maxWait)
	if err != nil {
		return nil, err
	}
	select {
	case <-l.ready:
		return l, nil
	case <-l.life.Done():
		return nil, context.Cause(l.life)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// live is the whole life of one link.
func (s *Server) live(l, previous *link, at time.Time) {
	defer close(l.gone)
	if previous != nil {
		<-previous.gone // it may hold a port or a lock
	}
	select {
	case <-time.After(time.Until(at)):
	case <-l.life.Done():
		return
	}
	s.update(l, func(status *Status) {
		if status.State == protocol.ServerFailed {
			status.Restarts++
		}
		status.State = protocol.ServerStarting
	})
	defer l.hangUp()
	if err := s.dial(l); err != nil {
		s.fail(l, err)
		return
	}
	s.update(l, func(status *Status) {
		status.State, status.Problem, status.Since, status.PID = protocol.ServerRunning, "", time.Now(), l.pid()
		status.Describe(l.catalog.Load())
	})
	close(l.ready)
	s.fail(l, s.watch(l))
}

// fail ends a link, and sets the time before which no other is begun.
func (s *Server) fail(l *link, why error) {
	why = s.masked(why)
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.life.Err() != nil {
		return
	}
	if s.status.State == protocol.ServerRunning && time.Since(s.status.Since) > maxBackOff {
		s.failures = 0
	}
	s.failures++
	s.retryAt = time.Now().Add(backOff(s.failures))
	s.status.State, s.status.Problem, s.status.Since, s.status.PID = protocol.ServerFailed, "it "+why.Error(), time.Time{}, 0
	s.publish()
	l.end(why)
}

func (s *Server) masked(err error) error {
	return errors.New(text.Clip(text.Clean(s.masks.Mask(err.Error())), 2000))
}

// update changes the status, unless the link has ended.
func (s *Server) update(l *link, change func(*Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l.life.Err() == nil {
		change(&s.status)
		s.publish()
	}
}

// publish does its best: a server works without being seen.
func (s *Server) publish() {
	if s.post == nil {
		s.post, _ = s.spec.Board.claim(s.status.Key, false)
	}
	if s.post != nil {
		_ = s.post.write(s.status)
	}
}

// Stop ends the server, and reports whether it was running. The next request starts it.
func (s *Server) Stop() (wasRunning bool) {
	s.mu.Lock()
	l, post := s.link, s.post
	if l != nil {
		wasRunning = l.life.Err() == nil
		l.end(errStopped)
	}
	s.post, s.status, s.failures, s.retryAt = nil, s.spec.stopped(), 0, time.Time{}
	s.mu.Unlock()
	if l != nil {
		<-l.gone
	}
	post.withdraw()
	return wasRunning
}

// Close is Stop for good.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.Stop()
}
