package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
)

const (
	headerRequest = "Kamaji-Request" // the same on every copy of one request
	headerCancel  = "Kamaji-Cancel"  // the caller wants the handler to stop, and reply
	headerAck     = "Kamaji-Ack"     // the caller has this request's reply
	headerError   = "Kamaji-Error"   // the body is an error's text, and this its kind

	cancelInterrupt = "interrupt"
	cancelAbandon   = "abandon"
)

// Endpoint is a typed request and its reply. A request in flight when the bus
// changes hands is sent again.
type Endpoint[Request, Reply any] struct {
	Subject string
	// Once is for a handler with effects. Copies of one request share one run of
	// it. Cancelling a call cancels the handler's context and still waits for
	// its reply, so that the caller learns what was done.
	Once bool
	// Alive, if set, tells CallAt whether the peer's process exists. While it does, CallAt waits
	// much longer for an answer, and once it does not, no longer at all.
	Alive func() bool
}

func (e Endpoint[Request, Reply]) ownSubject(b *Bus) string {
	return "kamaji.service." + b.scope + "." + e.Subject
}

// Call sends a request and waits for its reply.
func (e Endpoint[Request, Reply]) Call(ctx context.Context, b *Bus, request Request) (Reply, error) {
	b = b.own
	message, err := newRequest(e.ownSubject(b), request)
	if err != nil {
		return decode[Reply](nil, err)
	}
	answer, err := b.request(ctx, message)
	if e.Once {
		if err != nil && ctx.Err() != nil {
			message.Header.Set(headerCancel, cancelFor(ctx))
			answer, err = b.request(context.WithoutCancel(ctx), message)
		}
		b.acknowledge(message)
	}
	return decode[Reply](answer, err)
}

func newRequest(subject string, request any) (nats.Msg, error) {
	body, err := encode(request)
	return nats.Msg{Subject: subject, Header: nats.Header{headerRequest: {nuid.Next()}}, Data: body}, err
}

func cancelFor(ctx context.Context) string {
	if errors.Is(context.Cause(ctx), ErrAbandoned) {
		return cancelAbandon
	}
	return cancelInterrupt
}

// acknowledge may be lost, and then one reply stays in the server's memory.
func (b *Bus) acknowledge(request nats.Msg) {
	_ = b.conn.PublishMsg(&nats.Msg{Subject: request.Subject, Header: nats.Header{headerAck: request.Header[headerRequest]}})
}

func decode[Reply any](answer *nats.Msg, err error) (reply Reply, _ error) {
	if err != nil {
		return reply, err
	}
	if kind := answer.Header.Get(headerError); kind != "" {
		return reply, decodeError(kind, string(answer.Data))
	}
	return reply, json.Unmarshal(answer.Data, &reply)
}

func (b *Bus) request(ctx context.Context, message nats.Msg) (answer *nats.Msg, err error) {
	err = b.Do(ctx, func(ctx context.Context) error {
		packed := nats.Msg{Subject: message.Subject, Header: message.Header, Data: message.Data}
		if err := b.pack(ctx, &packed); err != nil {
			return err
		}
		if answer, err = b.conn.RequestMsgWithContext(ctx, &packed); err != nil {
			return err
		}
		return b.unpack(ctx, answer)
	})
	if errors.Is(err, nats.ErrNoResponders) {
		err = fmt.Errorf("no service answers at %s: %w", message.Subject, err)
	}
	return answer, err
}
