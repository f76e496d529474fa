package bus

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// Between processes, either end may die or be suspended at any time, and a cluster may lose a message.
// So a call is a series of requests. The first starts the handler, and each is answered within
// pollInterval: with the reply, or with headerWorking.
const (
	headerPoll    = "Kamaji-Poll"    // the peer has the request, so its body is left out
	headerWorking = "Kamaji-Working" // ask again
	headerUnknown = "Kamaji-Unknown" // the polled request is not known

	pollInterval = time.Second
	// lostAfter is when a request that got no answer is sent again.
	lostAfter = pollInterval + 1500*time.Millisecond
	// A peer is gone after this many lost requests in a row. Counting them leaves out time that this
	// process spent suspended or disconnected.
	maxLost = 3
	// maxSilence replaces maxLost for a peer that [Endpoint.Alive] knows to be running.
	maxSilence = 25 * time.Second
	// StopTimeout replaces maxSilence once the call is cancelled.
	StopTimeout = 2 * time.Second
	// replyLifetime is how long a reply waits for a caller that has stopped asking.
	replyLifetime = time.Minute
)

var errNoListener = errors.New("nobody listens")

func (e Endpoint[Request, Reply]) subjectAt(address string) string {
	return "kamaji.peer." + address + "." + e.Subject
}

// CallAt is Call for the process that serves an address. It fails with [ErrGone] if none does, or if
// that one stops answering, in which case the handler may or may not have run.
func (e Endpoint[Request, Reply]) CallAt(ctx context.Context, b *Bus, address string, request Request) (Reply, error) {
	message, err := newRequest(e.subjectAt(address), request)
	if err != nil {
		return decode[Reply](nil, err)
	}
	const pause = 25 * time.Millisecond
	body := message.Data
	var missed silence
	interrupted := func() bool { return ctx.Err() != nil && e.Once && cancelFor(ctx) == cancelInterrupt }
	for !e.peerGone(b, missed) {
		if interrupted() {
			message.Header.Set(headerCancel, cancelInterrupt)
			ctx = context.WithoutCancel(ctx)
			missed.cancelled = true
			if e.Alive != nil {
				missed = silence{cancelled: true} // the peer gets all of StopTimeout
			}
		}
		answer, err := b.exchange(ctx, message, lostAfter)
		switch {
		case err != nil && interrupted():
		case errors.Is(err, errNoListener):
			missed.absent += pause
			time.Sleep(pause)
		case TimedOut(ctx, err):
			missed.lost++
		case err != nil:
			return decode[Reply](nil, err)
		case answer.Header.Get(headerWorking) != "":
			message.Header.Set(headerPoll, "true")
			message.Data = nil
			missed = silence{cancelled: missed.cancelled}
		case answer.Header.Get(headerUnknown) != "" && e.Once:
			return decode[Reply](nil, goneAt(address))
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
	return decode[Reply](nil, goneAt(address))
}

func goneAt(address string) error { return Gone("no process answers at %s", address) }

// silence counts a call's unanswered requests since the last answer.
type silence struct {
	lost      int           // requests that timed out
	absent    time.Duration // time with no subscriber
	cancelled bool
}

func (e Endpoint[Request, Reply]) peerGone(b *Bus, missed silence) bool {
	if e.Alive == nil {
		rejoinTime := 50 * time.Millisecond // a live process may be moving to another server
		if b.external != nil {
			rejoinTime = time.Second
		}
		return missed.lost >= maxLost || missed.absent >= rejoinTime
	}
	total := time.Duration(missed.lost)*lostAfter + missed.absent
	return total >= maxSilence || missed.cancelled && total >= StopTimeout || total > 0 && !e.Alive()
}

// Probe asks once, and gives the first reply of any process that serves an address.
// It fails with [ErrGone], at once if there is none. The handler must be quick.
func (e Endpoint[Request, Reply]) Probe(ctx context.Context, b *Bus, address string, request Request) (Reply, error) {
	message, err := newRequest(e.subjectAt(address), request)
	if err != nil {
		return decode[Reply](nil, err)
	}
	answer, err := b.exchange(ctx, message, 2*pollInterval)
	if errors.Is(err, errNoListener) || TimedOut(ctx, err) || err == nil && answer.Header.Get(headerWorking) != "" {
		err = goneAt(address)
	}
	return decode[Reply](answer, err)
}

func (b *Bus) exchange(ctx context.Context, message nats.Msg, timeout time.Duration) (answer *nats.Msg, _ error) {
	err := b.Do(ctx, func(ctx context.Context) (err error) {
		packed := nats.Msg{Subject: message.Subject, Header: message.Header, Data: message.Data}
		if err := b.pack(ctx, &packed); err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		answer, err = b.conn.RequestMsgWithContext(limited, &packed)
		if errors.Is(err, nats.ErrNoResponders) {
			return errNoListener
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

// Address returns the address that a ServeAt handler's request was sent to. A server's permissions can
// limit a user to certain addresses, so it can identify the caller.
func Address(ctx context.Context) string {
	address, _ := ctx.Value(addressKey{}).(string)
	return address
}

// pendingRequest is a peer's request, from its first copy until its caller has the reply.
type pendingRequest struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
	reply  *nats.Msg
	expiry *time.Timer
}

// ServeAt answers other processes' calls to an address until ctx ends, which does
// not stop the handlers that are running. A token of the address may be "*".
func (e Endpoint[Request, Reply]) ServeAt(ctx context.Context, b *Bus, address string, handle handler[Request, Reply]) error {
	var pending sync.Map
	detached := context.WithoutCancel(ctx)
	begin := func(key string, message *nats.Msg) *pendingRequest {
		sentTo := strings.TrimSuffix(strings.TrimPrefix(message.Subject, "kamaji.peer."), "."+e.Subject)
		work, cancel := context.WithCancelCause(context.WithValue(detached, addressKey{}, sentTo))
		started := &pendingRequest{cancel: cancel, done: make(chan struct{})}
		started.expiry = time.AfterFunc(replyLifetime, func() {
			pending.Delete(key)
			cancel(ErrAbandoned)
		})
		pending.Store(key, started)
		go func() {
			defer close(started.done)
			if b.receive(detached, message) == nil {
				started.reply = answer(work, message.Data, handle)
			}
		}()
		return started
	}
	return b.subscribe(ctx, e.subjectAt(address), func(message *nats.Msg) {
		key := message.Subject + " " + message.Header.Get(headerRequest) + message.Header.Get(headerAck)
		found, _ := pending.Load(key)
		current, known := found.(*pendingRequest)
		inbox := message.Reply
		cancelled := message.Header.Get(headerCancel) != "" // read first: the handler's goroutine takes the message
		switch {
		case message.Header.Get(headerRequest) == "":
			if known {
				current.expiry.Reset(0)
			}
			return
		case known:
			current.expiry.Reset(replyLifetime)
		case message.Header.Get(headerPoll) != "":
			go b.respond(detached, inbox, &nats.Msg{Header: nats.Header{headerUnknown: {"true"}}})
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
				b.respond(detached, inbox, current.reply)
				if !e.Once {
					current.expiry.Reset(0)
				}
			case <-time.After(pollInterval):
				b.respond(detached, inbox, &nats.Msg{Header: nats.Header{headerWorking: {"true"}}})
			}
		}()
	})
}
