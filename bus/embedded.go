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
	// clientOnlyWait is how often [OpenClient] looks for a host, of which there may be none for days.
	clientOnlyWait = 50 * time.Millisecond
)

// Open joins the bus whose state is in dir, and hosts it if nobody does.
func Open(dir string) (*Bus, error) {
	b, dialer, err := newEmbedded(dir)
	if err != nil {
		return nil, err
	}
	if b.conn, err = b.connect(dialer); err != nil {
		dialer.Close()
		return nil, err
	}
	if b.stream, err = jetstream.New(b.conn); err == nil {
		_, err = b.conn.Subscribe(maintenanceSubject, func(*nats.Msg) { dialer.RestartForMaintenance() })
	}
	if err != nil {
		b.Close()
		return nil, fmt.Errorf("open JetStream: %w", err)
	}
	return b, nil
}

func newEmbedded(dir string) (*Bus, *host.Dialer, error) {
	dialer, err := host.NewDialer(store.Store(dir))
	b := newBus(dialer)
	b.store = store.Store(dir)
	return b, dialer, err
}

// OpenClient returns at once, and is connected whenever another process hosts the bus in dir.
// It never hosts, so it cannot block the others, and its version of NATS never touches the store.
func OpenClient(dir string) (*Bus, error) {
	b, dialer, err := newEmbedded(dir)
	if err != nil {
		return nil, err
	}
	dialer.NeverHost()
	b.markDown()
	b.conn, err = b.dial(dialer,
		nats.RetryOnFailedConnect(true), nats.IgnoreAuthErrorAbort(), nats.ConnectHandler(func(*nats.Conn) { b.markUp() }),
		nats.CustomReconnectDelay(func(int) time.Duration { return clientOnlyWait }),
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

// connect retries while the host is exiting or starting.
func (b *Bus) connect(dialer *host.Dialer) (*nats.Conn, error) {
	deadline := time.Now().Add(host.ConnectTimeout)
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
	if b.backend.Fault() != nil {
		return 20 * reconnectWait
	}
	return reconnectWait + rand.N(reconnectWait)
}
