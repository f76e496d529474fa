package metrics

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/kamaji/kamaji/events"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// commit counts one commit, made some seconds after start.
func commit(m *Metrics, session string, seconds int, payloads ...events.Payload) {
	batch := make([]events.Event, len(payloads))
	for i, data := range payloads {
		batch[i] = events.Event{Session: session, Time: start.Add(time.Duration(seconds) * time.Second), Data: data}
	}
	m.Committed(batch, 250*time.Millisecond)
}

func scrape(m *Metrics) string {
	page := httptest.NewRecorder()
	promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return page.Body.String()
}

// expect checks that a scrape has each of the lines.
func expect(t *testing.T, m *Metrics, lines string) {
	t.Helper()
	page := scrape(m)
	for line := range strings.Lines(strings.TrimSpace(lines)) {
		line = strings.TrimSpace(line)
		if !strings.Contains(page, "\n"+line+"\n") {
			name, _, _ := strings.Cut(strings.Fields(line)[0], "{")
			t.Errorf("want %s\ngot %q", line, series(m, name))
		}
	}
}

func series(m *Metrics, name string) (found []string) {
	for line := range strings.Lines(scrape(m)) {
		if strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ") {
			found = append(found, strings.TrimSpace(line))
		}
	}
	return found
}

func TestATurnIsCountedFromItsCommits(t *testing.T) {
	m := New()
	usage := events.Usage{InputTokens: 100, CacheReadTokens: 60, CacheWriteTokens: 10, OutputTokens: 7, ReasoningTokens: 3}
	commit(m, "s", 0, events.TurnStarted{Settings: events.Settings{Model: "p/m"}}, events.UserMessage{Text: "go"})
	commit(m, "s", 1, events.ModelFailed{Kind: events.FailurePassing})
	commit(m, "s", 2, events.ModelReplied{Model: "p/m", Usage: usage, CostUSD: new(0.5)},
		events.PermissionDecided{Call: "c", Decision: events.Allow, By: events.ByRule})
	commit(m, "s", 3, events.ContextCompacted{Usage: events.Usage{InputTokens: 5, OutputTokens: 1}})
	commit(m, "s", 4, events.TurnFinished{Reason: events.ReasonLimit})
	expect(t, m, `
		kamaji_commit_duration_seconds_count 5
		kamaji_commit_duration_seconds_sum 1.25
		kamaji_events_total 7
		kamaji_model_calls_total{model="p/m"} 3
		kamaji_model_failures_total{kind="passing",model="p/m"} 1
		kamaji_model_failures_total{kind="permanent",model="p/m"} 0
		kamaji_model_tokens_total{kind="input",model="p/m"} 35
		kamaji_model_tokens_total{kind="cache_read",model="p/m"} 60
		kamaji_model_tokens_total{kind="cache_write",model="p/m"} 10
		kamaji_model_tokens_total{kind="output",model="p/m"} 8
		kamaji_model_cost_usd_total{model="p/m"} 0.5
		kamaji_model_unpriced_calls_total{model="p/m"} 1
		kamaji_permission_decisions_total{by="rule",decision="allow"} 1
		kamaji_permission_wait_seconds_count 0
		kamaji_turns_finished_total{reason="limit"} 1
		kamaji_turns_finished_total{reason="error"} 0`)
	if len(m.commits.turns) != 0 {
		t.Errorf("a finished turn is still kept: %v", m.commits.turns)
	}
}

func TestATurnThatWasTakenOverIsCounted(t *testing.T) {
	m := New()
	commit(m, "s", 0, events.TurnResumed{}, events.ToolFinished{Status: events.StatusUnknown}, events.ToolFinished{Status: events.StatusOK},
		events.ModelFailed{Kind: events.FailurePassing})
	commit(m, "s", 1, events.ModelReplied{Model: "p/m"}, events.ModelFailed{Kind: events.FailureOverflow})
	expect(t, m, `
		kamaji_turns_resumed_total 1
		kamaji_calls_cut_off_total 1
		kamaji_model_failures_total{kind="passing",model="unknown"} 1
		kamaji_model_failures_total{kind="overflow",model="p/m"} 1`)
}

func TestAQuestionIsOpenUntilSomethingClosesIt(t *testing.T) {
	closes := func(data events.Payload) func(*Metrics) { return func(m *Metrics) { commit(m, "s", 40, data) } }
	for name, test := range map[string]struct {
		close  func(*Metrics)
		waited int
	}{
		"a decision":      {closes(events.PermissionDecided{Call: "c", Decision: events.Deny, By: events.ByUser}), 30},
		"the call's end":  {closes(events.ToolFinished{Call: "c"}), 0},
		"a resume":        {closes(events.TurnResumed{}), 0},
		"the turn's end":  {closes(events.TurnFinished{Reason: events.ReasonCancelled}), 0},
		"losing the turn": {func(m *Metrics) { m.Released("s") }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			m := newAt(func() time.Time { return start.Add(100 * time.Second) })
			commit(m, "s", 10, events.PermissionRequested{Call: "c"})
			commit(m, "another", 20, events.PermissionRequested{Call: "c"})
			expect(t, m, `
				kamaji_permission_questions_open 2
				kamaji_permission_oldest_question_seconds 90`)
			test.close(m)
			expect(t, m, fmt.Sprintf(`
				kamaji_permission_questions_open 1
				kamaji_permission_oldest_question_seconds 80
				kamaji_permission_wait_seconds_sum %d`, test.waited))
		})
	}
}

func TestAToolHasOneSeriesOfCalls(t *testing.T) {
	m := New()
	for _, status := range []string{"ok", "ok", "error", "never heard of"} {
		m.ToolCalled("shell_execute", status, time.Second)
	}
	if got := series(m, "kamaji_tool_calls_total"); len(got) != 1 {
		t.Errorf("got %q", got)
	}
	expect(t, m, `
		kamaji_tool_calls_total{tool="shell_execute"} 4
		kamaji_tool_failures_total{status="error",tool="shell_execute"} 1
		kamaji_tool_failures_total{status="other",tool="shell_execute"} 1
		kamaji_tool_duration_seconds_sum{tool="shell_execute"} 4`)
}

func TestNamesPastTheLimitAreFolded(t *testing.T) {
	m := New()
	for i := range 1000 {
		m.ToolCalled(fmt.Sprint("t", i), "ok", 0)
		commit(m, "s", 0, events.ModelReplied{Model: fmt.Sprint("m", i)})
	}
	m.ToolCalled("t0", "ok", 0)
	expect(t, m, fmt.Sprintf(`
		kamaji_tool_calls_total{tool="t0"} 2
		kamaji_tool_failures_total{status="error",tool="t0"} 0
		kamaji_tool_calls_total{tool="other"} %d
		kamaji_model_calls_total{model="other"} %d`, 1000-maxTools, 1000-maxModels))
	if got := len(series(m, "kamaji_tool_calls_total")); got != maxTools+1 {
		t.Errorf("%d series of tools", got)
	}
}

func TestStrangeNamesAndFiguresSpoilNothing(t *testing.T) {
	m := New()
	for _, name := range []string{"\xff", strings.Repeat("x", 5000), "", "a\"}\nb"} {
		m.ToolCalled(name, name, 0)
	}
	commit(m, "s", 0, events.ModelReplied{Model: "m", Usage: events.Usage{CacheReadTokens: 5, OutputTokens: -1}, CostUSD: new(-1.0)},
		events.TurnFinished{Reason: "from a later release"})
	expect(t, m, `
		kamaji_tool_calls_total{tool="other"} 2
		kamaji_tool_calls_total{tool="unknown"} 1
		kamaji_tool_calls_total{tool="a\"}\nb"} 1
		kamaji_model_tokens_total{kind="input",model="m"} 0
		kamaji_model_cost_usd_total{model="m"} 0
		kamaji_turns_finished_total{reason="other"} 1`)
}

func TestLoadIsReadAtEachScrape(t *testing.T) {
	m := New()
	state := ServeState{Sessions: 1, Capacity: 2, AwaitingWorker: 3, Queued: 4, QueuedKnown: true}
	m.WatchServe(func() ServeState { return state })
	m.WatchPools(func() []Pool { return []Pool{{Name: "command", Size: 8, Busy: 7, Queued: 6}} })
	expect(t, m, `
		kamaji_sessions 1
		kamaji_sessions_capacity 2
		kamaji_calls_awaiting_worker 3
		kamaji_turns_queued 4
		kamaji_pool_size{pool="command"} 8
		kamaji_pool_busy{pool="command"} 7
		kamaji_pool_queued{pool="command"} 6`)
	state.QueuedKnown = false
	if got := series(m, "kamaji_turns_queued"); got != nil {
		t.Errorf("a queue that cannot be read shows as %q", got)
	}
}

func TestTheRoutesTellHealthFromReadiness(t *testing.T) {
	m := New()
	var connected atomic.Bool
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	addr, err := m.Listen(ctx, "127.0.0.1:0", func() error {
		if !connected.Load() {
			return errors.New("no cluster")
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	check := func(path string, status int, text string) {
		t.Helper()
		reply, err := http.Get("http://" + addr.String() + path)
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		if body, _ := io.ReadAll(reply.Body); reply.StatusCode != status || !strings.Contains(string(body), text) {
			t.Errorf("%s: got %d %q, want %d %q", path, reply.StatusCode, body, status, text)
		}
	}
	check("/healthz", http.StatusOK, "ok")
	check("/readyz", http.StatusServiceUnavailable, "no cluster")
	check("/metrics", http.StatusOK, "\nkamaji_ready 0\n")
	connected.Store(true)
	check("/readyz", http.StatusOK, "ok")
	check("/metrics", http.StatusOK, "\nkamaji_ready 1\n")
	check("/", http.StatusNotFound, "")

	if _, err := New().Listen(ctx, addr.String(), nil); err == nil || !strings.Contains(err.Error(), addr.String()) {
		t.Errorf("on an address in use: %v", err)
	}
	stop()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(time.Millisecond) {
		if _, err = New().Listen(t.Context(), addr.String(), nil); err == nil {
			break
		} else if time.Now().After(deadline) {
			t.Fatal("the address was never given up:", err)
		}
	}
}

func TestNilMetricsDoNothing(t *testing.T) {
	var m *Metrics
	commit(m, "s", 0, events.TurnStarted{})
	m.Released("s")
	m.ToolCalled("t", "ok", 0)
	m.WatchServe(nil)
	m.WatchPools(nil)
	if addr, err := m.Listen(t.Context(), "127.0.0.1:0", nil); addr != nil || err != nil {
		t.Errorf("got %v, %v", addr, err)
	}
}

// everything returns metrics that have a series of each name.
func everything(t *testing.T) *Metrics {
	t.Helper()
	m := New()
	commit(m, "s", 0, events.ModelReplied{Model: "m"})
	m.ToolCalled("t", "error", 0)
	m.WatchServe(func() ServeState { return ServeState{QueuedKnown: true} })
	m.WatchPools(func() []Pool { return []Pool{{Name: "p"}} })
	if _, err := m.Listen(t.Context(), "127.0.0.1:0", func() error { return nil }); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestNamesFollowPrometheusConventions(t *testing.T) {
	problems, err := testutil.GatherAndLint(everything(t).registry)
	if err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}

func BenchmarkCommitted(b *testing.B) {
	m := New()
	batch := []events.Event{
		{Session: "s", Data: events.ModelReplied{Model: "p/m", Usage: events.Usage{InputTokens: 9, OutputTokens: 9}, CostUSD: new(0.1)}},
		{Session: "s", Data: events.PermissionDecided{Call: "c", Decision: events.Allow, By: events.ByProfile}},
		{Session: "s", Data: events.ToolStarted{Call: "c"}},
	}
	b.ReportAllocs()
	for b.Loop() {
		m.Committed(batch, time.Millisecond)
	}
}
