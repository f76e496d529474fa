package bus

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kamaji/kamaji/bus/internal/host"
	"github.com/kamaji/kamaji/bus/internal/store"
)

const (
	reconnectWait = 2 * time.Millisecond
	// visitorWait is how often a visitor looks for a host, which may be away for days.
	visitorWait = 50 * time.Millisecond
)

// Open joins the bus whose state is in dir, and hosts it if nobody does.
func Open(dir string) (*Bus, error) {
	dialer, err := host.NewDialer(store.Store(dir))
	if err != nil {
		return nil, err
	}
	b := newBus(dialer)
	b.store = store.Store(dir)
	if b.conn, err = b.connect(dialer); err != nil {
		dialer.Close()
		return nil, err
	}
	if b.stream, err = jetstream.New(b.conn); err == nil {
		_, err = b.conn.Subscribe(ordersSubject, func(*nats.Msg) { dialer.Attend() })
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	b.markUp()
	return b, nil
}

// Visit joins the bus in dir whenever another process hosts it, and returns at
// once. A visitor never hosts, so nothing that befalls it can hold the others up,
// and its release of the server never touches the store.
func Visit(dir string) (*Bus, error) {
	dialer, err := host.NewDialer(store.Store(dir))
	if err != nil {
		return nil, err
	}
	dialer.NeverHost()
	b := newBus(dialer)
	b.store = store.Store(dir)
	b.conn, err = b.dial(dialer,
		nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort(), nats.ConnectHandler(func(*nats.Conn) { b.markUp() }),
		nats.CustomReconnectDelay(func(int) time.Duration { return visitorWait }),
	)
	if err != nil {
		return nil, fmt.Errorf("join the bus: %w", err)
	}
	if b.stream, err = jetstream.New(b.conn); err != nil {
		b.Close()
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return b, nil
}

// connect tries again when it meets a host that is just leaving.
func (b *Bus) connect(dialer *host.Dialer) (*nats.Conn, error) {
	deadline := time.Now().Add(host.Patience)
	for {
		conn, err := b.dial(dialer)
		if err == nil {
			return conn, nil
		}
		if fault := dialer.Fault(); fault != nil {
			return nil, fault
		}
		if time.Now().After(deadline) {
			return nil, dialer.Unreachable(err)
		}
		time.Sleep(reconnectWait)
	}
}

func (b *Bus) dial(dialer *host.Dialer, more ...nats.Option) (*nats.Conn, error) {
	options := []nats.Option{
		nats.SetCustomDialer(dialer), nats.SkipHostLookup(), nats.TokenHandler(dialer.Secret), nats.CustomReconnectDelay(b.reconnectDelay),
	}
	return nats.Connect("nats://127.0.0.1", slices.Concat(b.linkOptions(), options, more)...) // never dialled: the dialer ignores it
}

// reconnectDelay is longer while this process cannot host, as on a full disk.
func (b *Bus) reconnectDelay(int) time.Duration {
	if b.site.Fault() != nil {
		return 20 * reconnectWait
	}
	return reconnectWait + rand.N(reconnectWait)
}
