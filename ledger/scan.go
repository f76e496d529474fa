package ledger

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kamaji/kamaji/bus"
)

// These bound what the server sends ahead of a slow reader. Given bytes alone, the
// client would make room for a million messages, 8 MB, on every reading.
const (
	scanCommits = 64
	scanBytes   = 4 << 20
)

// errConsumerLost makes a scan go on with a new consumer.
var errConsumerLost = errors.New("the consumer was lost")

// scan delivers each stored commit once and in order, even if the host changes.
func (l *Ledger) scan(ctx context.Context, filter Filter, follow bool, each func(record) error) error {
	var refused error // from each, which a lost connection must not hide or repeat
	timeouts := 0     // in a row; a long pause expires the consumer, and causes one
	deliver := func(stored record) bool {
		filter.after = stored.position
		timeouts = 0
		if _, session := stored.owner(); filter.only == nil || filter.only(session) {
			refused = each(stored)
		}
		return refused == nil
	}
	for {
		err := l.bus.Do(ctx, func(ctx context.Context) error { return l.consume(ctx, filter, follow, deliver) })
		switch {
		case refused != nil:
			return refused
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			return nil
		case bus.TimedOut(ctx, err):
			timeouts++
			if timeouts == l.bus.MaxTimeouts() {
				return fmt.Errorf("read the ledger: %w", l.bus.Unreachable(err))
			}
		case !errors.Is(err, errConsumerLost):
			return fmt.Errorf("read the ledger: %w", err)
		}
	}
}

func (l *Ledger) consume(ctx context.Context, filter Filter, follow bool, deliver func(record) bool) error {
	// Asking for the last commit is cheaper than a consumer, and a new session has none.
	end, err := l.lastPosition(ctx, filter)
	if err != nil || !follow && end <= filter.after {
		return err
	}
	consumer, err := l.newConsumer(ctx, filter)
	if err != nil {
		return err
	}
	defer l.deleteConsumer(ctx, consumer)
	options := []jetstream.PullMessagesOpt{jetstream.PullMaxMessagesWithBytesLimit(scanCommits, scanBytes)}
	if l.bus.External() { // only a missed heartbeat shows that the consumer's node has died
		options = append(options, jetstream.PullHeartbeat(time.Second))
	}
	messages, err := consumer.Messages(options...)
	if err != nil {
		return err
	}
	defer messages.Stop()
	for count := uint64(1); ; count++ {
		stored, meta, err := l.next(ctx, messages, follow)
		switch {
		case err != nil:
			return err
		case meta.Sequence.Consumer != count:
			return errConsumerLost
		case !deliver(stored), !follow && stored.position >= end:
			return nil
		case !follow && meta.NumPending == 0 && !l.bus.External(): // a cluster's node may be behind
			return nil
		}
	}
}

func (l *Ledger) next(ctx context.Context, messages jetstream.MessagesContext, follow bool) (record, *jetstream.MsgMetadata, error) {
	if !follow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, l.timeout)
		defer cancel()
	}
	message, err := nextMessage(ctx, messages)
	if errors.Is(err, jetstream.ErrNoHeartbeat) || errors.Is(err, jetstream.ErrConsumerDeleted) ||
		errors.Is(err, jetstream.ErrMsgIteratorClosed) || errors.Is(err, jetstream.ErrServerShutdown) ||
		errors.Is(err, jetstream.ErrConsumerLeadershipChanged) {
		err = errConsumerLost
	}
	if err != nil {
		return record{}, nil, err
	}
	meta, err := message.Metadata()
	if err != nil {
		return record{}, nil, err
	}
	return record{Position(meta.Sequence.Stream), meta.Timestamp, message.Subject(), message.Headers(), message.Data()}, meta, nil
}

// nextMessage calls Next twice. The client pulls more messages only as Next begins, and not while its
// last pull is still being sent. A reader that overtakes that pull would wait for half a minute.
func nextMessage(ctx context.Context, messages jetstream.MessagesContext) (jetstream.Msg, error) {
	const sending = 100 * time.Millisecond
	briefly, cancel := context.WithTimeout(ctx, sending)
	defer cancel()
	message, err := messages.Next(jetstream.NextContext(briefly))
	if bus.TimedOut(ctx, err) {
		return messages.Next(jetstream.NextContext(ctx))
	}
	return message, err
}

func (l *Ledger) lastPosition(ctx context.Context, filter Filter) (Position, error) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	last, err := l.stream.GetLastMsgForSubject(ctx, filter.subject)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return 0, nil
	case err != nil:
		return 0, err
	}
	return Position(last.Sequence), nil
}

func (l *Ledger) newConsumer(ctx context.Context, filter Filter) (jetstream.Consumer, error) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	return l.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject:     filter.subject,
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       uint64(filter.after) + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: time.Minute,
	})
}

// deleteConsumer may fail unnoticed: an idle consumer expires.
func (l *Ledger) deleteConsumer(ctx context.Context, consumer jetstream.Consumer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 100*time.Millisecond)
	defer cancel()
	_ = l.stream.DeleteConsumer(ctx, consumer.CachedInfo().Name)
}
