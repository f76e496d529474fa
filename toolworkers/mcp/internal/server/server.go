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
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/mcp/internal/oauth"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/workspace/secrets"
)

const (
	defaultStartup = time.Minute // a first run of npx downloads the server
	defaultTimeout = 10 * time.Minute
	maxBackOff     = time.Minute
	// maxWait is the longest back-off that a call waits for. It fails at once on a longer one.
	maxWait = 2 * time.Second
)

var errStopped = errors.New("was stopped")

// Spec is everything needed to run a server.
type Spec struct {
	mcpconfig.Server
	// Environ is what every server gets, besides its own Env.
	Environ   []string `json:"environ"`
	Workspace string   `json:"workspace"`
	// Private folders are hidden in the sandbox.
	Private   []string    `json:"private"`
	StatusDir StatusDir   `json:"board"`
	Logins    oauth.Store `json:"logins"`
}

func seconds(given float64, fallback time.Duration) time.Duration {
	return cmp.Or(time.Duration(given*float64(time.Second)), fallback)
}

// Confine returns the sandbox settings for a server.
type Confine func(context.Context) (events.Confinement, error)

// Server is one copy of a server. It starts nothing until it is asked something.
type Server struct {
	spec    Spec
	confine Confine
	masks   secrets.Set
	learned secrets.Late   // tokens, and answers that may be secret
	account *oauth.Account // nil if the server takes no login
	probing bool           // it sends no token
	timing  timing

	mu         sync.Mutex
	connection *connection // the latest, which may have ended
	closed     bool
	failures   int // in a row, with no answered request or long life between them
	retryAt    time.Time
	handshake  handshake // the one that last worked
	status     Status
	statusFile *statusFile
}

// New returns a server that has not been started.
func New(spec Spec, confine Confine) *Server {
	s := &Server{spec: spec, confine: confine, timing: defaultTiming, status: spec.stopped()}
	s.masks = spec.Masks().WithVariables(spec.Environ).Following(&s.learned) // a proxy's address may hold a password
	if spec.WhyNoLogin() == "" {
		s.account = oauth.New(spec.Logins, spec.Server, &s.learned)
	}
	return s
}

// Account is nil for a server that takes no login.
func (s *Server) Account() *oauth.Account { return s.account }

// Probe connects with no token, so that the server's account learns how it asks for one.
func (spec Spec) Probe(ctx context.Context) error {
	s := New(spec, nil)
	defer s.Close()
	s.probing = true
	if _, err := s.Do(ctx, Request{Verb: ListTools}); !needsLogin(err) {
		return err
	}
	return nil
}

func needsLogin(err error) bool {
	_, needed := errors.AsType[oauth.NeededError](err)
	return needed
}

// backOff is the wait before a start. One crash costs none.
func backOff(failures int) time.Duration {
	if failures < 2 {
		return 0
	}
	return min(500*time.Millisecond<<min(failures-2, 10), maxBackOff)
}

// Running reports whether the server is running or starting.
func (s *Server) Running() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.connection != nil && s.connection.ctx.Err() == nil
}

// current returns the connection. If there is none it starts one, unless the back-off
// is longer than maxDelay.
func (s *Server) current(maxDelay time.Duration) (*connection, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errStopped
	}
	previous := s.connection
	if previous != nil && previous.ctx.Err() == nil {
		return previous, nil
	}
	if wait := time.Until(s.retryAt); wait > maxDelay {
		return nil, fmt.Errorf("is tried again in %s; last time it %w", wait.Round(time.Second), context.Cause(previous.ctx))
	}
	s.connection = newConnection()
	go s.run(s.connection, previous, s.retryAt)
	return s.connection, nil
}

// connected waits until the server has answered, or failed to.
func (s *Server) connected(ctx context.Context) (*connection, error) {
	conn, err := s.current(maxWait)
	if err != nil {
		return nil, err
	}
	select {
	case <-conn.ready:
		return conn, nil
	case <-conn.ctx.Done():
		return nil, context.Cause(conn.ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// run connects at a given time, and watches the connection until it ends.
func (s *Server) run(conn, previous *connection, at time.Time) {
	defer close(conn.done)
	if previous != nil {
		<-previous.done // it may hold a port or a lock
	}
	select {
	case <-time.After(time.Until(at)):
	case <-conn.ctx.Done():
		return
	}
	s.update(conn, func(status *Status) {
		if status.State == protocol.ServerFailed {
			status.Restarts++
		}
		status.State = protocol.ServerStarting
	})
	defer conn.disconnect()
	if err := s.dial(conn); err != nil {
		s.fail(conn, err)
		return
	}
	s.update(conn, func(status *Status) {
		status.set(protocol.ServerRunning, "", time.Now(), conn.pid())
		status.Describe(conn.catalog.Load())
	})
	close(conn.ready)
	s.fail(conn, s.watch(conn))
}

// fail ends a connection, and sets the back-off before the next one.
func (s *Server) fail(conn *connection, why error) {
	said, state := text.Clip(text.Clean(s.masks.Mask(why.Error())), 2000), protocol.ServerFailed
	if needsLogin(why) {
		why, state = oauth.NeededError(said), protocol.ServerNeedsLogin
	} else {
		why = errors.New(said)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if conn.ctx.Err() != nil {
		return
	}
	if s.status.State == protocol.ServerRunning && time.Since(s.status.Since) > maxBackOff {
		s.failures = 0
	}
	s.failures++
	if state == protocol.ServerNeedsLogin { // the first call after a login must not wait
		s.failures = 0
	}
	s.retryAt = time.Now().Add(backOff(s.failures))
	s.status.set(state, "it "+why.Error(), time.Time{}, 0)
	s.publish()
	conn.cancel(why)
}

func (s *Status) set(state protocol.ServerState, problem string, since time.Time, pid int) {
	s.State = state
	s.Problem = problem
	s.Since = since
	s.PID = pid
}

// update changes the status, unless the connection has ended.
func (s *Server) update(conn *connection, change func(*Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if conn.ctx.Err() == nil {
		change(&s.status)
		s.publish()
	}
}

// publish writes the status file. It ignores errors, since a server works without one.
func (s *Server) publish() {
	if s.statusFile == nil {
		s.statusFile, _ = s.spec.StatusDir.lockStatus(s.status.Key, false)
	}
	if s.statusFile != nil {
		_ = s.statusFile.write(s.status)
	}
}

// Stop ends the server, and reports whether it was running. The next request starts it.
func (s *Server) Stop() (wasRunning bool) {
	s.mu.Lock()
	conn, statusFile := s.connection, s.statusFile
	if conn != nil {
		wasRunning = conn.ctx.Err() == nil
		conn.cancel(errStopped)
	}
	s.statusFile = nil
	s.status = s.spec.stopped()
	s.failures, s.retryAt = 0, time.Time{}
	s.mu.Unlock()
	if conn != nil {
		<-conn.done
	}
	statusFile.remove()
	return wasRunning
}

// Close stops the server permanently.
func (s *Server) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.Stop()
}

// timing holds the timeouts that tests shorten.
type timing struct {
	discover time.Duration // for an answer to server/discover
	interval time.Duration // between health checks
	answer   time.Duration // for an answer to one
}

var defaultTiming = timing{discover: 3 * time.Second, interval: 30 * time.Second, answer: 15 * time.Second}

const (
	maxMisses = 2
	// measureEvery is how often a server with limits is measured.
	measureEvery = 250 * time.Millisecond
)

// watch returns why a connection ended. A busy server is not checked, since
// many do one thing at a time; its calls have their own time limit.
func (s *Server) watch(conn *connection) error {
	broken := make(chan error, 1)
	go func() { broken <- conn.session.Wait() }()
	for misses := 0; misses < maxMisses; {
		select {
		case <-conn.ctx.Done():
			return errStopped
		case err := <-broken:
			return conn.explain(err, "lost its connection")
		case <-time.After(s.timing.interval):
		case <-conn.checkNow:
		}
		if conn.busy() || s.isHealthy(conn) || conn.busy() {
			misses = 0
		} else {
			misses++
			conn.requestCheck()
		}
	}
	return errors.New("stopped answering" + conn.child.recentOutput())
}

func (conn *connection) requestCheck() {
	select {
	case conn.checkNow <- struct{}{}:
	default:
	}
}

// isHealthy counts an error response as an answer.
func (s *Server) isHealthy(conn *connection) bool {
	ctx, cancel := context.WithTimeout(conn.ctx, s.timing.answer)
	defer cancel()
	_, err := runBounded(ctx, func() (any, error) {
		if conn.session.InitializeResult().ProtocolVersion > lastWithInitialize { // which has no ping
			return conn.session.ListTools(ctx, nil)
		}
		return nil, conn.session.Ping(ctx, nil)
	})
	return err == nil || isRPCError(err) || needsLogin(err)
}

// enforceLimits keeps a process and its children within limits, by measuring them. An
// address-space limit would stop Node, Go and Java from starting at all, and
// not every user may create control groups.
func (c *child) enforceLimits(limits mcpconfig.Limits, exceeded func(error)) {
	var pause, spent time.Duration
	for last := time.Now(); ; {
		select {
		case <-c.process.Done():
			return
		case <-c.stopping:
			return
		case <-time.After(measureEvery):
		}
		usage := process.Measure(c.process.PID())
		if held := float64(usage.Memory) / (1 << 20); limits.MaxMemoryMB > 0 && held > limits.MaxMemoryMB {
			exceeded(fmt.Errorf("was stopped for holding %.0f MB, and its maxMemoryMB is %g", held, limits.MaxMemoryMB))
			return
		}
		pause = pauseNeeded(pause, usage.CPU-spent, time.Since(last), limits.MaxCPUPercent)
		spent, last = usage.CPU, time.Now()
		if pause > 0 {
			c.process.Pause(pause, c.stopping)
		}
	}
}

// pauseNeeded is how long a process must be paused to be back within its share of a core.
func pauseNeeded(pause, used, passed time.Duration, percent float64) time.Duration {
	if percent == 0 {
		return 0
	}
	return max(0, pause+time.Duration(float64(max(used, 0))*100/percent)-passed)
}
