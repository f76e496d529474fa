package mcp_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcptest"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

func TestServersThatBendTheProtocolWorkAndEndWithKamaji(t *testing.T) {
	t.Parallel()
	for _, trait := range []string{mcptest.Noisy, mcptest.IgnoresUnknown, mcptest.ExitsOnUnknown, mcptest.Stubborn} {
		t.Run(trait, func(t *testing.T) {
			t.Parallel()
			entry := mcptest.Entry(t, trait)
			k := startWith(t, entry)
			expectShout(k)
			if !mcptest.Alive(entry) {
				t.Error("the server is not kept")
			}
			k.Close()
			if mcptest.Alive(entry) {
				t.Error("the server outlived Kamaji")
			}
		})
	}
}

func TestACrashFailsItsCallAndTheServerComesBack(t *testing.T) {
	t.Parallel()
	entry := mcptest.Entry(t)
	k := startWith(t, entry)
	kt.Expect(t, k.Tool("mcp__s__die", "{}"), unknown, "exited with status 9", "out of tea", "may have taken effect")
	if row := listed(k).List[0]; row.State != protocol.ServerFailed || !strings.Contains(row.Problem, "status 9") || row.UptimeMS != 0 {
		t.Errorf("it is listed as %+v", row)
	}
	expectShout(k)
	kt.Expect(t, k.Tool("mcp__s__flood", "{}"), unknown, "more than 16 MB")
	kt.Expect(t, k.Tool("mcp__s__last-words", "{}"), ok, "last-words got")
	kt.Eventually(t, "its end to be seen", func() bool { return listed(k).List[0].State == protocol.ServerFailed })
	expectShout(k)
	expectStarts(t, entry, 4)
	if row := listed(k).List[0]; row.Restarts != 3 || row.Problem != "" {
		t.Errorf("it is listed as %+v", row)
	}
}

func TestAServerThatCannotStartIsTriedLessAndLess(t *testing.T) {
	t.Parallel()
	k := siteWith(t, entries{"s": {Command: "no-such-program"}, "lost": {Command: "true", Dir: "nowhere"}}).Start(app.Services{})
	kt.Expect(t, k.Tool("mcp__lost__x", "{}"), failed, "no such folder")
	kt.Eventually(t, "a back-off", func() bool {
		result := k.Tool("mcp__s__x", "{}")
		kt.Expect(t, result, failed, "no-such-program is not on the PATH")
		return strings.Contains(result.Output, "is tried again in")
	})
}

func TestACallThatGetsNoAnswerEnds(t *testing.T) {
	t.Parallel()
	timed, patient := mcptest.Entry(t), mcptest.Entry(t)
	timed.TimeoutSeconds = 0.1
	k := siteWith(t, entries{"timed": timed, "s": patient}).Play(scripted.Use("mcp__s__never", "{}"))
	kt.Expect(t, k.Tool("mcp__timed__never", "{}"), unknown, "did not answer within 100ms")

	ctx, interrupt := context.WithCancel(t.Context())
	request, done := k.Request("go"), make(chan error)
	go func() { _, err := protocol.RunTurn.Call(ctx, k.Bus, request); done <- err }()
	kt.Eventually(t, "the server", func() bool { return listed(k).List[0].State == protocol.ServerRunning })
	interrupt()
	kt.Must(t, <-done)
	expectShout(k)
	expectStarts(t, patient, 1)
}

func TestAServerIsHeldToItsMemoryLimit(t *testing.T) {
	t.Parallel()
	entry := mcptest.Entry(t)
	entry.MaxMemoryMB = 250
	k := startWith(t, entry)
	kt.Expect(t, k.Tool("mcp__s__hoard", "{}"), unknown, "maxMemoryMB is 250")
	expectShout(k)
}

func TestAServerIsPausedBeyondItsProcessorLimit(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	entry := mcptest.Entry(t)
	entry.MaxCPUPercent, entry.TimeoutSeconds = 10, 0.1
	k := startWith(t, entry)
	kt.Expect(t, k.Tool("mcp__s__spin", "{}"), unknown)
	stat := filepath.Join("/proc", strings.Fields(k.Get(entry.Args[1]))[0], "stat")
	kt.Eventually(t, "a pause", func() bool { return strings.Contains(k.Get(stat), ") T ") })
	kt.Eventually(t, "its end", func() bool { return !strings.Contains(k.Get(stat), ") T ") })
	k.Close()
	if mcptest.Alive(entry) {
		t.Error("the server outlived Kamaji")
	}
}

func TestAServerInTheSandbox(t *testing.T) {
	t.Parallel()
	if support := sandbox.Probe(); !support.Available {
		t.Skip(support.Reason)
	}
	entry := mcptest.Entry(t)
	entry.Env, entry.Sandbox = map[string]string{"IN_SIGHT": filepath.Dir(entry.Command)}, true
	site := siteWith(t, entries{"s": entry})
	site.Put(".env", "hidden words")
	k := site.Start(app.Services{})
	for _, shared := range []bool{false, true} {
		if shared {
			share(k, protocol.ServerStart{Name: "s"})
		}
		kt.Expect(t, k.Tool("mcp__s__write", kt.Input{"path": "inside"}), ok, "wrote: <nil>")
		k.Tool("mcp__s__write", kt.Input{"path": filepath.Join(site.Env["HOME"], "outside")})
		kt.Lacks(t, k.Tool("mcp__s__read", kt.Input{"path": ".env"}), "hidden words")
		kt.Lacks(t, k.Tool("mcp__s__read", kt.Input{"path": filepath.Join(site.Home, "mcp.json")}), "mcpServers")
		if site.Has(filepath.Join(site.Env["HOME"], "outside")) || listed(k).List[0].MemoryBytes == 0 {
			t.Errorf("it wrote outside, or is not measured: %+v", listed(k))
		}
	}
}

// share starts a shared server, which ends with the test.
func share(k *kt.Kamaji, request protocol.ServerStart) protocol.Server {
	k.T.Helper()
	other := k.Start(app.Services{})
	k.T.Cleanup(func() {
		_, _ = protocol.StopServer.Call(context.Background(), other.Bus, request.Name) // the test may have stopped it
	})
	row, err := protocol.StartServer.Call(context.Background(), k.Bus, request)
	kt.Must(k.T, err)
	return row
}

func TestAStartedServerIsSharedUntilItIsStopped(t *testing.T) {
	t.Parallel()
	entry := mcptest.Entry(t)
	site := siteWith(t, entries{"s": entry})
	first := site.Start(app.Services{})
	row := share(first, protocol.ServerStart{Name: "s", Args: []string{"--port", "8080"}})
	if again := share(first, protocol.ServerStart{Name: "s"}); !row.Shared || *row.Tools != mcptest.Tools || again.PID != row.PID {
		t.Errorf("started as %+v, then as %+v", row, again)
	}
	expectShout(first)
	first.Close()
	k := site.Start(app.Services{})
	kt.Expect(t, k.Tool("mcp__s__args", "{}"), ok, "[--port 8080]")
	expectStarts(t, entry, 1)

	kt.Must(t, syscall.Kill(row.PID, syscall.SIGKILL))
	kt.Eventually(t, "a restart that no call asked for", func() bool { now := listed(k).List[0]; return now.Restarts == 1 && now.PID != 0 })
	if rows := listed(k).List; len(rows) != 1 || rows[0].Requests != 2 {
		t.Errorf("it is listed as %+v", rows)
	}

	mcptest.Configure(t, site.Home, entries{})
	if rows := listed(k).List; len(rows) != 1 || rows[0].Problem == "" {
		t.Errorf("without its entry it is listed as %+v", rows)
	}
	stopped, err := protocol.StopServer.Call(t.Context(), k.Bus, "s")
	kt.Must(t, err)
	if !stopped || mcptest.Alive(entry) || len(listed(k).List) != 0 {
		t.Errorf("it was not stopped: %+v", listed(k))
	}
}

func TestAStartThatFailsLeavesNothing(t *testing.T) {
	t.Parallel()
	site := siteWith(t, entries{"s": mcptest.Entry(t, mcptest.Broken), "far": {URL: "http://127.0.0.1/unused"}})
	k := site.Start(app.Services{})
	for want, request := range map[string]protocol.ServerStart{
		"cannot sign in": {Name: "s"}, "takes no arguments": {Name: "far", Args: []string{"x"}}, "no MCP server": {Name: "other"},
	} {
		if _, err := protocol.StartServer.Call(t.Context(), k.Bus, request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v", request, err)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(site.Home, "mcp", "running", "*.[js]*")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestAnEditedEntryReplacesItsServer(t *testing.T) {
	t.Parallel()
	before, after := mcptest.Entry(t), mcptest.Entry(t, "second")
	k := startWith(t, before)
	expectShout(k)
	kt.Must(t, mcpconfig.Add(k.Config, mcpconfig.UserFile(k.Config), "s", after, true))
	kt.Expect(t, k.Tool("mcp__s__args", "{}"), ok, "second")
	kt.Eventually(t, "the first to end", func() bool { return !mcptest.Alive(before) })
	k.Close()
	if left, _ := os.ReadDir(filepath.Join(k.Home, "mcp", "running")); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
