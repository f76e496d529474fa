package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
)

// delivery is one copy of a request. The copies of a request share a context.
type delivery struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan struct{}
	reply  *nats.Msg // nil if no copy so far has had its body
}

// Serve answers requests, each in a goroutine of its own, until ctx ends.
func (e Endpoint[Request, Reply]) Serve(ctx context.Context, b *Bus, handle func(context.Context, Request) (Reply, error)) error {
	b = b.own
	latest := map[string]*delivery{} // by request; only the subscription's goroutine uses it
	return b.subscribe(ctx, e.ownSubject(b), func(message *nats.Msg) {
		if id := message.Header.Get(headerAck); id != "" {
			if acked := latest[id]; acked != nil {
				acked.cancel(ErrCancelled)
			}
			delete(latest, id)
			return
		}
		id := message.Header.Get(headerRequest)
		earlier, current := latest[id], &delivery{ctx: ctx, done: make(chan struct{})}
		if earlier != nil {
			current.ctx, current.cancel = earlier.ctx, earlier.cancel
		} else if e.Once {
			current.ctx, current.cancel = context.WithCancelCause(ctx)
		}
		if e.Once {
			latest[id] = current
			switch message.Header.Get(headerCancel) {
			case cancelInterrupt:
				current.cancel(ErrCancelled)
			case cancelAbandon:
				current.cancel(ErrAbandoned)
			}
		}
		go func() {
			if earlier != nil {
				<-earlier.done
				current.reply = earlier.reply
			}
			if current.reply == nil && b.receive(ctx, message) == nil {
				current.reply = answer(current.ctx, message.Data, handle)
			}
			close(current.done)
			b.respond(ctx, message.Reply, current.reply)
		}()
	})
}

// receive gives up on a large body as soon as the host that held it goes.
func (b *Bus) receive(ctx context.Context, message *nats.Msg) error {
	if message.Header.Get(headerParked) == "" {
		return nil
	}
	return b.Do(ctx, func(ctx context.Context) error { return b.unpack(ctx, message) })
}

func answer[Request, Reply any](ctx context.Context, body []byte, handle func(context.Context, Request) (Reply, error)) *nats.Msg {
	var request Request
	if err := json.Unmarshal(body, &request); err != nil {
		return failure(err)
	}
	reply, err := handle(ctx, request)
	if err != nil {
		return failure(err)
	}
	if body, err = encode(reply); err != nil {
		return failure(err)
	}
	return &nats.Msg{Data: body}
}

func failure(err error) *nats.Msg {
	return &nats.Msg{Header: nats.Header{headerError: {kindOf(err)}}, Data: []byte(err.Error())}
}

// respond may fail unnoticed: that takes a dropped connection, after which the
// caller asks again.
func (b *Bus) respond(ctx context.Context, inbox string, reply *nats.Msg) {
	if !strings.HasPrefix(inbox, nats.InboxPrefix) {
		return // or a caller could have us write where its own role may not
	}
	if reply == nil {
		reply = failure(errors.New("the request was lost on the bus"))
	}
	message := &nats.Msg{Header: reply.Header, Data: reply.Data}
	if err := b.Do(ctx, func(ctx context.Context) error { return b.pack(ctx, message) }); err != nil {
		message = failure(err)
	}
	message.Subject = inbox
	_ = b.conn.PublishMsg(message)
}

func (b *Bus) subscribe(ctx context.Context, subject string, handle nats.MsgHandler) error {
	subscription, err := b.conn.Subscribe(subject, handle)
	if err != nil {
		return fmt.Errorf("subscribe to %s: %w", subject, err)
	}
	context.AfterFunc(ctx, func() { _ = subscription.Unsubscribe() }) // fails only if the bus is closed
	return nil
}
