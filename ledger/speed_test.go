package ledger

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/events"
)

// steps records a session as a turn does: four events a step, in two commits, and
// a result of 2 KB.
func (h *home) steps(count int) string {
	id, output := uuid.NewString(), strings.Repeat("\tif err != nil { return \"x\" }\n", 66)
	w, err := h.Claim(h.t.Context(), id, id, func(Commit) {})
	must(h.t, err)
	defer w.Close()
	commit := func(payloads ...events.Payload) {
		for _, data := range payloads {
			_, err := w.Stage("kamaji", data)
			must(h.t, err)
		}
		_, err := w.Commit(h.t.Context())
		must(h.t, err)
	}
	commit(started, events.TurnStarted{}, events.UserMessage{Text: "read the files"})
	effects := events.Effects{Reads: []string{"main.go"}}
	for step := range count {
		call := events.Call{ID: fmt.Sprint("call_", step), Name: "view", Input: []byte(`{"file_path":"main.go"}`)}
		commit(events.ModelReplied{Model: "openai/model", Text: "I will read it.", Calls: []events.Call{call}},
			events.PermissionDecided{Call: call.ID, Decision: events.Allow, Tool: "view", Effects: effects, Digest: call.Digest()},
			events.ToolStarted{Call: call.ID, Plan: events.Plan{Tool: "view", Title: "view main.go", Effects: effects}})
		commit(events.ToolFinished{Call: call.ID, Tool: "view", Status: events.StatusOK, Output: output})
	}
	commit(events.TurnFinished{Reason: events.ReasonDone})
	return id
}

// cpuTime is less at the mercy of a busy machine than the clock is.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// afresh times use between a start and an exit, as each command has them.
func afresh(b *testing.B, h *home, use func(*Ledger)) {
	h.bus.Close()
	before := cpuTime()
	defer func() { b.ReportMetric((cpuTime()-before).Seconds()*1000/float64(b.N), "cpu-ms/op") }()
	for b.Loop() {
		l, err := openIn(h.path)
		must(b, err)
		use(l)
		l.bus.Close()
	}
}

func BenchmarkOpenSession(b *testing.B) {
	for _, count := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint("events=", count), func(b *testing.B) {
			h := newHome(b)
			id := h.steps(count/4 - 1)
			afresh(b, h, func(l *Ledger) {
				folded := 0
				w, err := l.Claim(b.Context(), id, id, func(commit Commit) { folded += len(commit.Events) })
				must(b, err)
				w.Close()
				if folded != count {
					b.Fatalf("folded %d events", folded)
				}
			})
		})
	}
}

func BenchmarkManySessions(b *testing.B) {
	for _, count := range []int{0, 100, 1_000} {
		h := newHome(b)
		for range count {
			h.steps(2)
		}
		h.ids()
		b.Run(fmt.Sprint("list/sessions=", count), func(b *testing.B) {
			afresh(b, h, func(l *Ledger) {
				if list, err := l.Sessions(b.Context()); err != nil || len(list) != count {
					b.Fatal(len(list), err)
				}
			})
		})
		b.Run(fmt.Sprint("first-commit/sessions=", count), func(b *testing.B) {
			afresh(b, h, func(l *Ledger) { (&home{Ledger: l, t: b}).session() })
		})
	}
}

func BenchmarkStep(b *testing.B) {
	h := newHome(b)
	b.ResetTimer()
	h.steps(b.N)
}
