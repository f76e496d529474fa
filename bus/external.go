package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kamaji/kamaji/bus/internal/host"
	"github.com/kamaji/kamaji/events"
)

// ErrForbidden reports something that the server's permissions do not let this user do.
var ErrForbidden = errors.New("the NATS user's role does not allow this")

// Join connects to a team's servers. dir tells apart the users of one machine, and
// nothing is kept in it.
func Join(ctx context.Context, servers Servers, dir string) (*Bus, error) {
	options, err := servers.options()
	if err != nil {
		return nil, InvalidError{Err: err}
	}
	x := &external{servers: servers}
	b := newBus(x)
	machine, _ := os.Hostname() // the folder alone will do
	b.external, b.home = x, Token(machine+dir)
	options = append(append(b.linkOptions(), options...),
		nats.Name("kamaji"), nats.Timeout(2*time.Second), nats.IgnoreAuthErrorAbort(),
		// A node that is stopped, and not dead, closes no socket.
		nats.PingInterval(time.Second), nats.MaxPingsOutstanding(3), nats.FlusherTimeout(3*time.Second),
		nats.ReconnectWait(200*time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 100*time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { x.hear(err) }),
	)
	if b.conn, err = nats.Connect(servers.URL, options...); err != nil {
		return nil, servers.explain(err)
	}
	b.markUp()
	if b.stream, err = jetstream.New(b.conn); err == nil {
		err = b.checkServer(ctx)
	}
	if err == nil {
		err = b.openOwn()
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// openOwn keeps a process's requests to itself off the network, where they would
// be slower, and could be read or forged.
func (b *Bus) openOwn() error {
	server, err := host.StartPrivate()
	if err != nil {
		return err
	}
	own := newBus(server)
	own.maxBody = host.MaxPrivateBody
	if own.conn, err = nats.Connect("", append(own.linkOptions(), nats.InProcessServer(server))...); err != nil {
		server.Close()
		return fmt.Errorf("open the process's own bus: %w", err)
	}
	own.markUp()
	b.own = own
	return nil
}

func (b *Bus) checkServer(ctx context.Context) error {
	where := b.external.servers
	if enabled, _ := b.conn.ConnectedServerJetStream(); !enabled {
		return fmt.Errorf("the NATS server at %s has no JetStream, which holds the ledger; start it with -js, or add a jetstream block to its configuration", where)
	}
	if limit := b.conn.MaxPayload(); limit < 1<<20 {
		return fmt.Errorf("the NATS server at %s takes messages of only %d bytes; set max_payload to 1MB or more", where, limit)
	}
	return b.Insist(ctx, b.Patience(), func(ctx context.Context) error {
		_, err := b.stream.AccountInfo(ctx)
		if errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
			return fmt.Errorf("this user's account at %s has no JetStream, which holds the ledger; enable it for the account", where)
		} else if errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
			return nats.ErrNoResponders // it is still starting
		}
		return err
	})
}

// External reports whether the servers are a team's own.
func (b *Bus) External() bool { return b.external != nil }

// User is the name that this process's answers are given under, as one token of a
// subject. On an embedded bus there is only one user, who has none.
func (b *Bus) User() string {
	if b.external == nil {
		return ""
	}
	return b.external.servers.name()
}

// Connected fails unless a server can be reached just now.
func (b *Bus) Connected() error {
	if b.conn.IsConnected() {
		return nil
	}
	return b.site.Unreachable(errDisconnected)
}

// Watch tells of each server that the bus connects to from now on, and of each
// disconnection, with no server. On an embedded bus it tells nothing.
func (b *Bus) Watch(tell func(server string, cause error)) {
	if b.external == nil {
		return
	}
	b.conn.SetDisconnectErrHandler(func(conn *nats.Conn, cause error) {
		b.markDown()
		if !conn.IsClosed() {
			tell("", cause)
		}
	})
	b.conn.SetReconnectHandler(func(conn *nats.Conn) {
		b.markUp()
		tell(conn.ConnectedServerName(), nil)
	})
}

// Token turns any text into a token of a subject.
func Token(text string) string { return events.ContentHash([]byte(text))[:24] }

// external is the [site] of servers that others run.
type external struct {
	servers Servers

	mu        sync.Mutex
	refusal   error // the latest
	refusedAt time.Time
}

// hear notes a refusal, which a server sends apart from the request that it leaves unanswered.
func (x *external) hear(err error) {
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return
	}
	_, what, _ := strings.Cut(err.Error(), "Permissions Violation for ")
	x.mu.Lock()
	defer x.mu.Unlock()
	remedy := "ask whoever runs the cluster for a role that does"
	switch {
	case strings.Contains(what, "STREAM.CREATE"):
		remedy = "start `kamaji serve` first, which creates the streams"
	case strings.Contains(what, "kamaji.ledger."):
		remedy = "to have `kamaji serve` run a turn, add --remote; for anything else, " + remedy
	}
	x.refusal = fmt.Errorf("%w (%s, as %s); %s", ErrForbidden, cmp.Or(what, err.Error()), x.servers.name(), remedy)
	x.refusedAt = time.Now()
}

func (x *external) refusedSince(began time.Time) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.refusedAt.Before(began) {
		return nil
	}
	return x.refusal
}

func (x *external) Unreachable(cause error) error {
	return fmt.Errorf("the NATS cluster at %s does not answer (%w); it needs most of its nodes running, and room on their disks", x.servers, cause)
}

func (*external) Fault() error           { return nil }
func (*external) StepAside(pause func()) { pause() }
func (*external) Refuse()                {}
func (*external) Close()                 {}

// leaderless reports the failures that pass once a cluster has chosen a leader.
func leaderless(err error) bool {
	const (
		incomplete      = 10004
		noPeers         = 10005 // not enough nodes have joined yet
		notAvailable    = 10008
		notLeader       = 10009
		streamOffline   = 10118
		consumerOffline = 10119
		fenceNotReady   = 10163
	)
	var refusal *jetstream.APIError
	if errors.As(err, &refusal) {
		switch refusal.ErrorCode {
		case incomplete, noPeers, notAvailable, notLeader, streamOffline, consumerOffline, fenceNotReady, writeInFlight:
			return true
		}
		return refusal.Code == http.StatusTooManyRequests
	}
	return errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, errBehind)
}
