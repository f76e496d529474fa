package bus

import (
	"context"
	"errors"
	"fmt"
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
		time.Sleep(2 * pollInterval)
		return Address(ctx) + request, err
	})
	request := strings.Repeat("x", 2*MaxBody)
	if reply, err := work.CallAt(t.Context(), caller, "place.one", request); err != nil || reply != "place.one"+request ||
		runs.Load() != 1 {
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

func TestAWrappedErrorKeepsItsIdentityAcrossACall(t *testing.T) {
	caller, callee := peers(t)
	busy := Error{Kind: "busy", Text: "it is running"}
	fail := func(context.Context, string) (string, error) { return "", fmt.Errorf("session 7: %w", busy) }
	serveWork(t, callee, fail)
	must(t, work.Serve(t.Context(), caller, fail))
	_, local := work.Call(t.Context(), caller, "")
	_, remote := work.CallAt(t.Context(), caller, "place.one", "")
	for _, err := range []error{local, remote} {
		if !errors.Is(err, busy) || errors.Is(err, ErrGone) || err.Error() != "session 7: it is running" {
			t.Errorf("it came back as %#v", err)
		}
	}
}

func TestAPeerKnownToBeAliveIsWaitedFor(t *testing.T) {
	dir := t.TempDir()
	caller, callee := open(t, dir), open(t, dir)
	patient := work
	checks := 0
	patient.Alive = func() bool {
		checks++
		if checks == 10 { // long after any other peer would count as gone
			serveWork(t, callee, func(context.Context, string) (string, error) { return "late", nil })
		}
		return true
	}
	if reply, err := patient.CallAt(t.Context(), caller, "place.one", ""); err != nil || reply != "late" {
		t.Fatalf("got %q, %v", reply, err)
	}
	patient.Alive = func() bool { return false }
	if _, err := patient.CallAt(t.Context(), caller, "elsewhere", ""); !errors.Is(err, ErrGone) {
		t.Fatalf("with a dead peer: %v", err)
	}
}

func TestCancellingStopsAPeerAndAbandoningDoesNot(t *testing.T) {
	caller, callee := peers(t)
	started := make(chan context.Context)
	serveWork(t, callee, func(ctx context.Context, _ string) (string, error) {
		started <- ctx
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
			handler = <-started
			cancel(cause)
		}()
		reply, err = work.CallAt(ctx, caller, "place.one", "")
		return handler, reply, err
	}
	abandoned, _, err := call(ErrAbandoned)
	if !errors.Is(err, ErrAbandoned) {
		t.Fatalf("abandoned: %v", err)
	}
	if cancelled, reply, err := call(nil); err != nil || reply != "so far" || !errors.Is(context.Cause(cancelled), ErrCancelled) ||
		abandoned.Err() != nil {
		t.Fatalf("got %q, %v; the abandoned one has %v", reply, err, abandoned.Err())
	}
}
