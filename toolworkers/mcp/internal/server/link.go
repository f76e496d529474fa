package server

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/internal/version"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// farewell is how long a server has to end by itself once it is hung up on.
const farewell = time.Second

// link is one start of a server, and the connection to it.
type link struct {
	life  context.Context // its cause completes "the server ..."
	end   context.CancelCauseFunc
	ready chan struct{} // closed when the server has listed its tools
	gone  chan struct{} // closed when nothing is left of it
	doubt chan struct{} // asks for a health check

	// These two are settled when ready is closed.
	child   *child // nil for a remote server
	session *sdk.ClientSession

	busy    atomic.Int32 // requests in flight
	catalog atomic.Pointer[Catalog]
	stale   atomic.Bool // the server has said that its tools changed
	listing sync.Mutex
}

func newLink() *link {
	l := &link{ready: make(chan struct{}), gone: make(chan struct{}), doubt: make(chan struct{}, 1)}
	l.life, l.end = context.WithCancelCause(context.Background())
	return l
}

func (l *link) pid() int {
	if l.child == nil {
		return 0
	}
	return l.child.process.PID()
}

// greeting is how a connection is opened. The newest protocol starts with
// server/discover, which older servers should refuse; some ignore it, and some crash.
type greeting int

const (
	discoverBriefly greeting = iota // and then initialize, if there is no answer
	discoverPatiently
	initializeOnly
)

const lastWithInitialize = "2025-11-25"

// dial starts the server and lists its tools.
func (s *Server) dial(l *link) error {
	limit := seconds(s.spec.StartupSeconds, defaultStartup)
	ctx, cancel := context.WithTimeout(l.life, limit)
	defer cancel()
	s.mu.Lock()
	first := s.greeting
	s.mu.Unlock()
	how, err := s.greet(ctx, l, first)
	if err != nil && how != first && ctx.Err() == nil {
		l.hangUp()
		_, err = s.greet(ctx, l, how)
	}
	if err == nil {
		err = s.list(ctx, l)
	}
	switch {
	case err == nil:
		s.mu.Lock()
		s.greeting = how
		s.mu.Unlock()
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("did not answer within %s of its start (startupSeconds sets that)%s", limit, l.child.lastWords())
	}
	return l.explain(err, "could not be started")
}

// greet returns the greeting to use next: its own, unless another may do better.
func (s *Server) greet(ctx context.Context, l *link, how greeting) (greeting, error) {
	transport, err := s.open(ctx, l)
	if err != nil {
		return how, err
	}
	// It offers no roots, sampling or elicitation: a server gets to ask nothing.
	client := sdk.NewClient(&sdk.Implementation{Name: "kamaji", Version: version.Current().Version}, &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { l.stale.Store(true) },
	})
	var ignored atomic.Bool
	if how == discoverBriefly {
		client.AddSendingMiddleware(boundDiscovery(s.timing.discover, &ignored))
	}
	options := &sdk.ClientSessionOptions{}
	if how == initializeOnly || s.spec.Type == mcpconfig.SSE {
		options.ProtocolVersion = lastWithInitialize
	}
	l.session, err = within(ctx, func() (*sdk.ClientSession, error) { return client.Connect(ctx, transport, options) })
	switch {
	case err == nil || how != discoverBriefly:
		return how, err
	case ignored.Load() && !l.child.exitsWithin(0): // it was slow to start, and knows only the newest
		return discoverPatiently, err
	}
	return initializeOnly, err
}

func boundDiscovery(limit time.Duration, ignored *atomic.Bool) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			if method != "server/discover" {
				return next(ctx, method, request)
			}
			ctx, cancel := context.WithTimeout(ctx, limit)
			defer cancel()
			result, err := next(ctx, method, request)
			ignored.Store(ctx.Err() != nil)
			return result, err
		}
	}
}

func (s *Server) open(ctx context.Context, l *link) (_ sdk.Transport, err error) {
	if s.spec.Type != mcpconfig.Stdio {
		return remote(s.spec)
	}
	if l.child, err = s.spawn(ctx, l); err != nil {
		return nil, err
	}
	return l.child.transport(), nil
}

// within returns soon after ctx ends even if do does not, as when it writes to a
// server that has stopped reading. It also keeps a fault in decoding what a server
// sent from ending the process.
func within[T any](ctx context.Context, do func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		defer func() {
			if fault := recover(); fault != nil {
				done <- outcome{err: fmt.Errorf("its answer cannot be read: %v", fault)}
			}
		}()
		value, err := do()
		done <- outcome{value, err}
	}()
	var got outcome
	select {
	case got = <-done:
	case <-ctx.Done():
		select {
		case got = <-done: // perhaps the last words of a server that has ended
		case <-time.After(200 * time.Millisecond):
			got.err = ctx.Err()
		}
	}
	return got.value, got.err
}

// explain prefers how the process ended to what that did to the connection.
func (l *link) explain(err error, what string) error {
	if l.child.exitsWithin(farewell) {
		return fmt.Errorf("%s%s", l.child.exit(), l.child.lastWords())
	}
	if err == nil {
		return errors.New(what)
	}
	return fmt.Errorf("%s: %w%s", what, brief(err), l.child.lastWords())
}

// brief leaves out a request's address, which may hold a secret.
func brief(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

func (l *link) hangUp() {
	if l.child != nil {
		l.child.stop(l.session != nil)
	}
	if session := l.session; session != nil {
		ctx, cancel := context.WithTimeout(context.Background(), farewell)
		defer cancel()
		_, _ = within(ctx, func() (struct{}, error) { return struct{}{}, session.Close() }) // it is over either way
	}
}
