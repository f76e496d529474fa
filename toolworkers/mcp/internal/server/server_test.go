package server

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcptest"
)

func specOf(t *testing.T, entry mcpconfig.Entry) Spec {
	entry.Type, entry.Dir = mcpconfig.Stdio, t.TempDir()
	return Spec{Server: mcpconfig.Server{Entry: entry, Name: "s"}, StatusDir: StatusDir(t.TempDir())}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

func TestAFrozenServerFailsItsHealthCheckAndIsEnded(t *testing.T) {
	entry := mcptest.Entry(t)
	entry.TimeoutSeconds = 0.1
	spec := specOf(t, entry)
	s := New(spec, nil)
	defer s.Close()
	s.timing.answer = 50 * time.Millisecond
	// The second is more than a pipe holds, so that its write blocks.
	for _, input := range []string{"{}", `{"text":"` + strings.Repeat("x", 1<<20) + `"}`} {
		if reply, err := s.Do(t.Context(),
			Request{Verb: CallTool, Subject: "freeze", Arguments: json.RawMessage(input)}); err != nil || !reply.Unknown {
			t.Fatalf("got %+v, %v", reply, err)
		}
	}
	eventually(t, func() bool { return !mcptest.Alive(entry) })
	if statuses := spec.StatusDir.List(); len(statuses) != 1 || statuses[0].Problem != "it stopped answering" {
		t.Errorf("the board has %+v", statuses)
	}
}

func TestAServerThatRefusesPingsIsHealthy(t *testing.T) {
	s := New(specOf(t, mcptest.Entry(t, mcptest.NoPing)), nil)
	defer s.Close()
	if conn, err := s.connected(t.Context()); err != nil || !s.isHealthy(conn) {
		t.Errorf("it is taken for dead: %v", err)
	}
}

func TestAHostAnswersOnlyWithItsSecretAndTakesItsServerWithIt(t *testing.T) {
	entry := mcptest.Entry(t, mcptest.Stubborn)
	spec := specOf(t, entry)
	spec.StatusDir += StatusDir("/" + strings.Repeat("deep", 30)) // too long for a socket's address
	if err := Share(t.Context(), spec, nil, nil); err != nil {
		t.Fatal(err)
	}
	shared, _ := spec.StatusDir.Shared(Key(spec.File, spec.Name))
	if err := Share(t.Context(), spec, nil, nil); err == nil || !strings.Contains(err.Error(), "running already") {
		t.Errorf("a second host gave %v", err)
	}
	if reply, err := shared.Do(t.Context(), Request{Verb: ListTools}); err != nil || len(reply.Catalog.Tools) != mcptest.Tools {
		t.Errorf("got %+v, %v", reply, err)
	}
	shared.Host.Secret = "wrong"
	if _, err := shared.Do(t.Context(), Request{Verb: ListTools}); err == nil {
		t.Error("it answered without the secret")
	}
	if err := syscall.Kill(shared.Host.PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	eventually(t, func() bool { return !mcptest.Alive(entry) && len(spec.StatusDir.List()) == 0 })
	_ = os.RemoveAll(filepath.Dir(shared.Host.Socket))
}

func TestBackOff(t *testing.T) {
	for failures, want := range map[int]time.Duration{
		1: 0, 2: 500 * time.Millisecond, 5: 4 * time.Second, 9: time.Minute, 1000: time.Minute,
	} {
		if got := backOff(failures); got != want {
			t.Errorf("after %d failures it waits %s, want %s", failures, got, want)
		}
	}
}

func TestPauseNeeded(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		pause, used, passed time.Duration
		percent             float64
		want                time.Duration
	}{{0, s, s, 25, 3 * s}, {3 * s, s, 4 * s, 25, 3 * s}, {0, s, 10 * s,
		25, 0}, {0, 4 * s, s, 200, s}, {0, s, s, 0, 0}, {0, -s, s, 25, 0}} {
		if got := pauseNeeded(c.pause, c.used, c.passed, c.percent); got != c.want {
			t.Errorf("%+v gave %s", c, got)
		}
	}
}
