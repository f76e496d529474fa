package bus

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// Between processes, either end may die or stop at any time, and a cluster may lose
// a message. So a call is a series of requests. The first starts the handler, and
// each is answered within a beat: with the reply, or with word that it is under way.
const (
	headerPoll    = "Kamaji-Poll"    // the request has been taken, and its body is left out
	headerWorking = "Kamaji-Working" // ask again
	headerUnknown = "Kamaji-Unknown" // the polled request is not known

	beat = time.Second
	// lostAfter is when a request that got no answer is sent again.
	lostAfter = beat + 1500*time.Millisecond
	// A peer is gone after this many of those in a row. They are counted, not timed,
	// so as to leave out time that this process spent stopped or cut off.
	maxLost = 3
	// keptFor is how long a reply waits for a caller that has stopped asking.
	keptFor = time.Minute
)

var errNobody = errors.New("nobody listens")

func (e Endpoint[Request, Reply]) subjectAt(address string) string {
	return "kamaji.peer." + address + "." + e.Subject
}

// CallAt is Call for the process that serves an address. It fails with [ErrGone] if
// none does, or if that one falls silent, which leaves unknown what it has done.
func (e Endpoint[Request, Reply]) CallAt(ctx context.Context, b *Bus, address string, request Request) (Reply, error) {
	message, err := newRequest(e.subjectAt(address), request)
	if err != nil {
		return decode[Reply](nil, err)
	}
	const pause = 25 * time.Millisecond
	body, lost, absent := message.Data, 0, time.Duration(0)
	for lost < maxLost && absent < b.rejoinTime() {
		if ctx.Err() != nil && e.Once && cancelFor(ctx) == cancelInterrupt {
			message.Header.Set(headerCancel, cancelInterrupt)
			ctx = context.WithoutCancel(ctx)
		}
		answer, err := b.exchange(ctx, message, lostAfter)
		switch {
		case err != nil && ctx.Err() != nil && e.Once && cancelFor(ctx) == cancelInterrupt:
		case errors.Is(err, errNobody):
			absent += pause
			time.Sleep(pause)
		case Silent(ctx, err):
			lost++
		case err != nil:
			return decode[Reply](nil, err)
		case answer.Header.Get(headerWorking) != "":
			message.Header.Set(headerPoll, "true")
			message.Data, lost, absent = nil, 0, 0
		case answer.Header.Get(headerUnknown) != "" && e.Once:
			lost = maxLost
		case answer.Header.Get(headerUnknown) != "":
			message.Header.Del(headerPoll)
			message.Data = body
		default:
			if e.Once {
				b.acknowledge(message)
			}
			return decode[Reply](answer, nil)
		}
	}
	return decode[Reply](nil, Gone("no process answers at %s", address))
}

// rejoinTime is how long a live process may be missing, on its way to another server.
func (b *Bus) rejoinTime() time.Duration {
	if b.external != nil {
		return time.Second
	}
	return 50 * time.Millisecond
}

// Probe asks once, and gives the first reply of any process that serves an address.
// It fails with [ErrGone], at once if there is none. The handler must be quick.
func (e Endpoint[Request, Reply]) Probe(ctx context.Context, b *Bus, address string, request Request) (Reply, error) {
	message, err := newRequest(e.subjectAt(address), request)
	if err != nil {
		return decode[Reply](nil, err)
	}
	answer, err := b.exchange(ctx, message, 2*beat)
	if errors.Is(err, errNobody) || Silent(ctx, err) || err == nil && answer.Header.Get(headerWorking) != "" {
		err = Gone("no process answers at %s", address)
	}
	return decode[Reply](answer, err)
}

func (b *Bus) exchange(ctx context.Context, message nats.Msg, patience time.Duration) (answer *nats.Msg, _ error) {
	err := b.Do(ctx, func(ctx context.Context) (err error) {
		packed := nats.Msg{Subject: message.Subject, Header: message.Header, Data: message.Data}
		if err := b.pack(ctx, &packed); err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if answer, err = b.conn.RequestMsgWithContext(limited, &packed); errors.Is(err, nats.ErrNoResponders) {
			return errNobody
		} else if err != nil {
			return err
		}
		return b.unpack(ctx, answer)
	})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return answer, err
}

type addressKey struct{}

// Address is where the request that a handler of ServeAt has was sent. A server's
// permissions can hold a user to certain addresses, and so vouch for it.
func Address(ctx context.Context) string {
	address, _ := ctx.Value(addressKey{}).(string)
	return address
}

// errand is a peer's request, from its first copy until its caller has the reply.
type errand struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
	reply  *nats.Msg
	expiry *time.Timer
}

// ServeAt answers other processes' calls to an address until ctx ends, which does
// not stop the handlers that are running. A token of the address may be "*".
func (e Endpoint[Request, Reply]) ServeAt(ctx context.Context, b *Bus, address string, handle func(context.Context, Request) (Reply, error)) error {
	var errands sync.Map
	steady := context.WithoutCancel(ctx)
	begin := func(key string, message *nats.Msg) *errand {
		sentTo := strings.TrimSuffix(strings.TrimPrefix(message.Subject, "kamaji.peer."), "."+e.Subject)
		work, cancel := context.WithCancelCause(context.WithValue(steady, addressKey{}, sentTo))
		begun := &errand{cancel: cancel, done: make(chan struct{})}
		begun.expiry = time.AfterFunc(keptFor, func() {
			errands.Delete(key)
			cancel(ErrAbandoned)
		})
		errands.Store(key, begun)
		go func() {
			defer close(begun.done)
			if b.receive(steady, message) == nil {
				begun.reply = answer(work, message.Data, handle)
			}
		}()
		return begun
	}
	return b.subscribe(ctx, e.subjectAt(address), func(message *nats.Msg) {
		key := message.Subject + " " + message.Header.Get(headerRequest) + message.Header.Get(headerAck)
		found, _ := errands.Load(key)
		current, known := found.(*errand)
		inbox, cancelled := message.Reply, message.Header.Get(headerCancel) != ""
		switch {
		case message.Header.Get(headerRequest) == "":
			if known {
				current.expiry.Reset(0)
			}
			return
		case known:
			current.expiry.Reset(keptFor)
		case message.Header.Get(headerPoll) != "":
			go b.respond(steady, inbox, &nats.Msg{Header: nats.Header{headerUnknown: {"true"}}})
			return
		default:
			current = begin(key, message)
		}
		if cancelled {
			current.cancel(ErrCancelled)
		}
		go func() {
			select {
			case <-current.done:
				b.respond(steady, inbox, current.reply)
				if !e.Once {
					current.expiry.Reset(0)
				}
			case <-time.After(beat):
				b.respond(steady, inbox, &nats.Msg{Header: nats.Header{headerWorking: {"true"}}})
			}
		}()
	})
}
