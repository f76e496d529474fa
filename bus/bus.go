// Package bus connects Kamaji's services through NATS.
//
// By default the server is embedded and has no TCP port. Of the processes that
// share a folder, the one that holds its lock hosts the server, and the others
// reach it through a Unix socket. When the host goes, they compete for the lock.
// [Join] uses a team's own servers instead.
package bus

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"github.com/kamaji/kamaji/bus/internal/store"
)

// ErrClosed reports the use of a bus after Close.
var ErrClosed = errors.New("the bus is closed")

// errDisconnected ends work that was in flight when the connection dropped.
var errDisconnected = errors.New("the connection to the bus dropped")

const (
	// outageLimit is how long a bus may be unreachable before work fails.
	outageLimit = 45 * time.Second
	// pauseLimit is how long a server may be silent, as one that was suspended is.
	pauseLimit = 30 * time.Second
)

// Bus is one process's connection.
type Bus struct {
	conn   *nats.Conn
	stream jetstream.JetStream
	site   site
	// One of these is set.
	store    store.Store
	external *external
	// own carries a process's requests to itself. On an embedded bus it is the bus.
	own *Bus
	// scope is part of every service's subject, so that a local session is
	// served by its own process, which has its environment.
	scope   string
	home    string
	maxBody int

	mu   sync.Mutex
	link *link
}

// site is where the server is.
type site interface {
	// Fault is why no connection can be had, if waiting would not help.
	Fault() error
	Unreachable(cause error) error
	StepAside(pause func())
	// Refuse ends reconnecting.
	Refuse()
	Close()
}

func newBus(at site) *Bus {
	b := &Bus{site: at, scope: nuid.Next(), home: "shared", maxBody: MaxBody, link: newLink()}
	b.own = b
	return b
}

// link is one unbroken stretch of connection.
type link struct {
	up   chan struct{}
	down context.Context
	cut  context.CancelFunc
}

func newLink() *link {
	down, cut := context.WithCancel(context.Background())
	return &link{up: make(chan struct{}), down: down, cut: cut}
}

// linkOptions keep the link up to date with a connection.
func (b *Bus) linkOptions() []nats.Option {
	return []nats.Option{
		nats.MaxReconnects(-1),
		nats.ReconnectBufSize(-1), // a message sent late could repeat what its retry did
		nats.DisconnectErrHandler(func(*nats.Conn, error) { b.markDown() }),
		nats.ReconnectHandler(func(*nats.Conn) { b.markUp() }),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), // the default prints
	}
}

func (b *Bus) markUp() {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-b.link.up:
	default:
		close(b.link.up)
	}
}

func (b *Bus) markDown() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.link.cut()
	b.link = newLink()
}

// Home is a subject token that is the same for all processes that share a state folder.
func (b *Bus) Home() string { return b.home }

// JetStream gives access to streams. Use it inside [Bus.Do].
func (b *Bus) JetStream() jetstream.JetStream { return b.stream }

// Do calls attempt until it ends on an unbroken connection, and not for want of
// a cluster's leader. Its context is cancelled when the connection drops, so it
// must be safe to repeat.
func (b *Bus) Do(ctx context.Context, attempt func(context.Context) error) error {
	const pause = 200 * time.Millisecond
	for waited := time.Duration(0); ; {
		current, err := b.awaitLink(ctx)
		if err != nil {
			return err
		}
		reconnects, began := b.conn.Stats().Reconnects, time.Now()
		linked, cancel := context.WithCancelCause(ctx)
		stop := context.AfterFunc(current.down, func() { cancel(errDisconnected) })
		err = attempt(linked)
		stop()
		cancel(nil)
		switch {
		case err == nil, ctx.Err() != nil:
			return err
		case b.external != nil && leaderless(err):
			waited += pause
			if waited > outageLimit {
				return b.site.Unreachable(err)
			}
			time.Sleep(pause)
		case b.external != nil && errors.Is(err, context.DeadlineExceeded):
			return cmp.Or(b.external.refusedSince(began), err)
		case !b.dropped(current, reconnects, err):
			return err
		}
	}
}

// Patience is how long one request is worth waiting for. A cluster is asked again
// sooner, since a request to a leader that has just gone is never answered.
func (b *Bus) Patience() time.Duration {
	if b.external != nil {
		return 3 * time.Second
	}
	return 10 * time.Second
}

// MaxSilences is how many requests in a row may time out before work fails.
func (b *Bus) MaxSilences() int {
	if b.external != nil {
		return int(outageLimit / b.Patience())
	}
	return int(pauseLimit / b.Patience())
}

// Insist is [Bus.Do] for a single request, which it also repeats after a silence.
func (b *Bus) Insist(ctx context.Context, patience time.Duration, attempt func(context.Context) error) (err error) {
	for range b.MaxSilences() {
		err = b.Do(ctx, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			return attempt(ctx)
		})
		if !Silent(ctx, err) {
			return err
		}
	}
	return b.Unanswered(err)
}

// Silent reports whether a request timed out, while its caller would wait on.
func Silent(ctx context.Context, err error) bool {
	return ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded)
}

// dropped reports whether err came of a lost connection, which the client may
// see a moment before its callback tells us.
func (b *Bus) dropped(current *link, reconnects uint64, err error) bool {
	grace := time.Duration(0)
	var refusal *jetstream.APIError
	switch {
	case !b.conn.IsConnected(), b.conn.Stats().Reconnects != reconnects,
		errors.Is(err, io.ErrClosedPipe), errors.As(err, new(*net.OpError)): // a write may be the first to notice
		grace = time.Second
	case errors.Is(err, nats.ErrNoResponders), errors.Is(err, nats.ErrReconnectBufExceeded),
		errors.Is(err, jetstream.ErrNoStreamResponse), errors.As(err, &refusal) && refusal.Code >= 500:
		grace = 250 * time.Millisecond // a host that shuts down stops its streams first
	}
	if grace == 0 {
		return current.down.Err() != nil
	}
	select {
	case <-current.down.Done():
		return true
	case <-time.After(grace):
		return false
	}
}

func (b *Bus) awaitLink(ctx context.Context) (*link, error) {
	const poll = 100 * time.Millisecond
	// Counting polls, not reading the clock, leaves out time spent suspended.
	for waited := time.Duration(0); waited < outageLimit; waited += poll {
		if b.conn.IsClosed() {
			return nil, ErrClosed
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		b.mu.Lock()
		current := b.link
		b.mu.Unlock()
		select {
		case <-current.up:
			return current, nil
		default:
		}
		select {
		case <-current.up:
			return current, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(poll):
		}
		if fault := b.site.Fault(); fault != nil {
			return nil, fault
		}
	}
	return nil, b.site.Unreachable(errDisconnected)
}

// Unanswered explains a request that timed out.
func (b *Bus) Unanswered(cause error) error { return b.site.Unreachable(cause) }

// StepAside leaves the bus to the other processes while pause runs. A process
// must do so before it is suspended, or it would block them all.
func (b *Bus) StepAside(pause func()) { b.site.StepAside(pause) }

// Close disconnects, and hands the server over if this process hosts it.
func (b *Bus) Close() {
	b.site.Refuse()
	b.conn.Close()
	b.markDown()
	b.site.Close()
	if b.own != b {
		b.own.Close()
	}
}
