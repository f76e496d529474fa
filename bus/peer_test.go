package bus

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kamaji/kamaji/bus/natstest"
)

func peers(t *testing.T) (caller, callee *Bus) {
	t.Parallel()
	servers := Servers{URL: natstest.Server(t, natstest.JetStream)}
	return join(t, servers), join(t, servers)
}

var work = Endpoint[string, string]{Subject: "work", Once: true}

func serveWork(t *testing.T, b *Bus, handle func(context.Context, string) (string, error)) {
	must(t, work.ServeAt(t.Context(), b, "place.*", handle))
	b.Flush()
}

func TestALongLargeCallRunsOnceThoughBothEndsReconnect(t *testing.T) {
	caller, callee := peers(t)
	var runs atomic.Int32
	serveWork(t, callee, func(ctx context.Context, request string) (string, error) {
		runs.Add(1)
		err := errors.Join(caller.conn.ForceReconnect(), callee.conn.ForceReconnect())
		time.Sleep(2 * beat)
		return Address(ctx) + request, err
	})
	request := strings.Repeat("x", 2*MaxBody)
	if reply, err := work.CallAt(t.Context(), caller, "place.one", request); err != nil || reply != "place.one"+request || runs.Load() != 1 {
		t.Fatalf("%d runs gave %d bytes, %v", runs.Load(), len(reply), err)
	}
}

func TestAPeerThatEndsDuringACallIsGone(t *testing.T) {
	caller, callee := peers(t)
	if _, err := work.Probe(t.Context(), caller, "place.one", ""); !errors.Is(err, ErrGone) {
		t.Fatalf("with no peer: %v", err)
	}
	serveWork(t, callee, func(context.Context, string) (string, error) {
		callee.Close()
		return "unheard", nil
	})
	if _, err := work.CallAt(t.Context(), caller, "place.one", ""); !errors.Is(err, ErrGone) {
		t.Fatalf("got %v", err)
	}
}

func TestCancellingStopsAPeerAndAbandoningDoesNot(t *testing.T) {
	caller, callee := peers(t)
	begun := make(chan context.Context)
	serveWork(t, callee, func(ctx context.Context, _ string) (string, error) {
		begun <- ctx
		select {
		case <-ctx.Done():
		case <-t.Context().Done():
		}
		return "so far", nil
	})
	call := func(cause error) (handler context.Context, reply string, err error) {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		go func() {
			handler = <-begun
			cancel(cause)
		}()
		reply, err = work.CallAt(ctx, caller, "place.one", "")
		return handler, reply, err
	}
	abandoned, _, err := call(ErrAbandoned)
	if !errors.Is(err, ErrAbandoned) {
		t.Fatalf("abandoned: %v", err)
	}
	if cancelled, reply, err := call(nil); err != nil || reply != "so far" || !errors.Is(context.Cause(cancelled), ErrCancelled) || abandoned.Err() != nil {
		t.Fatalf("got %q, %v; the abandoned one has %v", reply, err, abandoned.Err())
	}
}
