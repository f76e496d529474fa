package bus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Table keeps one small value for each key. It is not a JetStream key-value bucket,
// whose reads may be stale, and whose subjects a role cannot tell from another's.
type Table struct {
	bus    *Bus
	stream jetstream.Stream
	prefix string
}

// Table opens the table on the subjects kamaji.NAME.KEY. A value is dropped after
// life, unless that is zero.
func (b *Bus) Table(ctx context.Context, name string, life time.Duration) (*Table, error) {
	t := &Table{bus: b, prefix: "kamaji." + name + "."}
	config := jetstream.StreamConfig{
		Name: "KAMAJI_" + strings.ToUpper(name), Subjects: []string{t.prefix + ">"}, MaxMsgsPerSubject: 1, MaxAge: life, Duplicates: time.Second,
	}
	return t, t.insist(ctx, func(ctx context.Context) (err error) {
		t.stream, err = b.Stream(ctx, config)
		return err
	})
}

func (t *Table) insist(ctx context.Context, attempt func(context.Context) error) error {
	return t.bus.Insist(ctx, t.bus.Patience(), attempt)
}

// Get reports whether a key has a value.
func (t *Table) Get(ctx context.Context, key string) (value []byte, found bool, _ error) {
	err := t.insist(ctx, func(ctx context.Context) error {
		last, err := t.stream.GetLastMsgForSubject(ctx, t.prefix+key)
		found = err == nil
		if found {
			value = last.Data
		} else if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		return err
	})
	return value, found, err
}

// Put replaces a key's value.
func (t *Table) Put(ctx context.Context, key string, value []byte) error {
	return t.insist(ctx, func(ctx context.Context) error {
		_, err := t.bus.stream.Publish(ctx, t.prefix+key, value, jetstream.WithRetryAttempts(0))
		return err
	})
}

// Create sets a key's value unless it has one, and returns the one that it has then.
func (t *Table) Create(ctx context.Context, key string, value []byte) (held []byte, _ error) {
	err := t.insist(ctx, func(ctx context.Context) error {
		last, err := t.bus.Append(ctx, t.stream, &nats.Msg{Subject: t.prefix + key, Data: value}, 0)
		if err == nil {
			held = last.Data
		}
		return err
	})
	return held, err
}

// Delete removes a key.
func (t *Table) Delete(ctx context.Context, key string) error {
	return t.insist(ctx, func(ctx context.Context) error { return t.stream.Purge(ctx, jetstream.WithPurgeSubject(t.prefix+key)) })
}

// Keys lists what follows a first token in the keys that start with it.
func (t *Table) Keys(ctx context.Context, first string) (rests []string, _ error) {
	under := t.prefix + first + "."
	err := t.insist(ctx, func(ctx context.Context) error {
		// Info writes to its handle, which others are reading.
		stream, err := t.bus.stream.Stream(ctx, t.stream.CachedInfo().Config.Name)
		if err != nil {
			return err
		}
		info, err := stream.Info(ctx, jetstream.WithSubjectFilter(under+">"))
		if err == nil {
			rests = slices.Sorted(maps.Keys(info.State.Subjects))
		}
		return err
	})
	for i, subject := range rests {
		rests[i] = strings.TrimPrefix(subject, under)
	}
	return rests, err
}
