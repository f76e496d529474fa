package bus

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) *Bus {
	t.Helper()
	b, err := Open(dir)
	must(t, err)
	t.Cleanup(b.Close)
	return b
}

func TestCallsOfAnySizeAndTheirErrors(t *testing.T) {
	b, echo := open(t, t.TempDir()), Endpoint[string, string]{Subject: "echo"}
	if _, err := echo.Call(t.Context(), b, "x"); !errors.Is(err, nats.ErrNoResponders) {
		t.Fatalf("with no service: %v", err)
	}
	must(t, echo.Serve(t.Context(), b, func(_ context.Context, request string) (string, error) {
		return request, map[string]error{"invalid": Invalid("refused"), "failing": errors.New("broke")}[request]
	}))
	for _, size := range []int{0, MaxBody - 3, MaxBody, 3 * MaxBody} {
		if reply, err := echo.Call(t.Context(), b, strings.Repeat("<", size)); err != nil || len(reply) != size {
			t.Fatalf("%d bytes came back as %d, %v", size, len(reply), err)
		}
	}
	if _, err := echo.Call(t.Context(), b, "invalid"); !errors.As(err, &InvalidError{}) || err.Error() != "refused" {
		t.Fatalf("a refusal came back as %#v", err)
	}
	if _, err := echo.Call(t.Context(), b, "failing"); err == nil || errors.As(err, &InvalidError{}) {
		t.Fatalf("a failure came back as %#v", err)
	}
	b.Close()
	if _, err := echo.Call(t.Context(), b, "x"); !errors.Is(err, ErrClosed) {
		t.Fatalf("after Close: %v", err)
	}
}

func TestACallWithEffectsRunsOnceThoughTheHostGoes(t *testing.T) {
	for name, request := range map[string]string{"small": "x", "large": strings.Repeat("x", 2*MaxBody)} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			host, client := open(t, dir), open(t, dir)
			work, runs := Endpoint[string, string]{Subject: "work", Once: true}, atomic.Int32{}
			must(t, work.Serve(t.Context(), client, func(_ context.Context, request string) (string, error) {
				runs.Add(1)
				host.Close()
				client.ReleaseDuring(func() {})
				return request, nil
			}))
			if reply, err := work.Call(t.Context(), client, request); err != nil || reply != request || runs.Load() != 1 {
				t.Fatalf("got %d bytes, %v, after %d runs", len(reply), err, runs.Load())
			}
		})
	}
}

func TestCallsSurviveAnyNumberOfHandovers(t *testing.T) {
	dir := t.TempDir()
	other, b := open(t, dir), open(t, dir)
	work, runs := Endpoint[string, int]{Subject: "work", Once: true}, atomic.Int32{}
	must(t, work.Serve(t.Context(), b, func(_ context.Context, request string) (int, error) {
		runs.Add(1)
		return len(request), nil
	}))
	done := make(chan struct{})
	go func() {
		defer close(done)
		for i := range 30 {
			[]*Bus{other, b}[i%2].ReleaseDuring(func() {})
			time.Sleep(time.Duration(i) * time.Millisecond)
		}
	}()
	defer func() { <-done }()
	for calls := int32(1); ; calls++ {
		size := int(calls%8/7) * (MaxBody + 1)
		if got, err := work.Call(t.Context(), b, strings.Repeat("x", size)); err != nil || got != size || runs.Load() != calls {
			t.Fatalf("call %d gave %d, %v, after %d runs", calls, got, err, runs.Load())
		}
		select {
		case <-done:
			return
		default:
		}
	}
}

func TestARefusalKeepsTheKindOfItsCause(t *testing.T) {
	sent := InvalidError{Err: Gone("no worker")}
	if got := DecodeError(KindOf(sent), sent.Error()); !errors.Is(got, ErrGone) || !errors.As(got, &InvalidError{}) {
		t.Errorf("it came back as %#v", got)
	}
}

func TestABusThatOpensAsTheHostGoesWorks(t *testing.T) {
	dir := t.TempDir()
	for round := range 20 {
		host := open(t, dir)
		time.AfterFunc(time.Duration(round)*50*time.Microsecond, host.Close)
		b := open(t, dir)
		must(t, b.Prepare(t.Context()))
		b.Close()
	}
}

func TestACancelledCallStillLearnsWhatWasDone(t *testing.T) {
	b, work := open(t, t.TempDir()), Endpoint[int, string]{Subject: "work", Once: true}
	ctx, cancel := context.WithCancel(t.Context())
	must(t, work.Serve(t.Context(), b, func(ctx context.Context, _ int) (string, error) {
		cancel()
		<-ctx.Done()
		return "stopped because " + context.Cause(ctx).Error(), nil
	}))
	if reply, err := work.Call(ctx, b, 0); err != nil || reply != "stopped because the caller cancelled" {
		t.Fatal(reply, err)
	}
}

func TestServicesAreAProcessesOwnAndNoticesAreShared(t *testing.T) {
	dir := t.TempDir()
	host, client := open(t, dir), open(t, dir)
	who, news, received := Endpoint[int, string]{Subject: "who"}, Topic[string]{Subject: "news"}, make(chan string, 2)
	must(t, news.Subscribe(t.Context(), host, "a", func(notice string) { received <- notice }))
	for name, b := range map[string]*Bus{"host": host, "guest": client} {
		must(t, who.Serve(t.Context(), b, func(context.Context, int) (string, error) { return name, nil }))
		if reply, err := who.Call(t.Context(), b, 0); err != nil || reply != name {
			t.Fatalf("%s was served by %s, %v", name, reply, err)
		}
	}
	news.Publish(client, "b", "for another")
	news.Publish(client, "a", "for us")
	if notice := <-received; notice != "for us" {
		t.Fatal(notice)
	}
}

type socketDialer string

func (path socketDialer) Dial(string, string) (net.Conn, error) {
	return net.Dial("unix", string(path))
}

func TestTheSocketAloneGivesNoAccess(t *testing.T) {
	dir := t.TempDir()
	open(t, dir)
	var address struct{ Socket string }
	saved, err := os.ReadFile(filepath.Join(dir, "host.json"))
	must(t, errors.Join(err, json.Unmarshal(saved, &address)))
	_, err = nats.Connect("nats://127.0.0.1", nats.SetCustomDialer(socketDialer(address.Socket)), nats.SkipHostLookup(),
		nats.Timeout(time.Minute))
	if !errors.Is(err, nats.ErrAuthorization) && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, io.EOF) { // it may hang up first
		t.Fatalf("connecting without the secret gave %v", err)
	}
}

func TestAFolderThatCannotBeMadeIsNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	if _, err := Open(filepath.Join(file, "bus")); err == nil || !strings.Contains(err.Error(), "set KAMAJI_HOME") {
		t.Fatal(err)
	}
}
