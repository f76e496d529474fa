package agents_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

func benchmarked(b *testing.B, script scripted.Script, limits ...string) *kamajitest.Kamaji {
	site := kamajitest.NewSite(b)
	for _, limit := range limits {
		site.Flags[limit] = []string{"0"}
	}
	site.Put("file", strings.Repeat("a line of forty characters, or near it.\n", 50))
	return site.Start(app.Services{Models: scripted.Model{Script: script, Window: 10_000_000}.Open})
}

func succeed(k *kamajitest.Kamaji, prompt string) {
	if _, outcome := k.Run(prompt); outcome.Reason != events.ReasonDone {
		k.T.Fatal(outcome.Message)
	}
}

// peakMB is the process's own, so run one benchmark at a time to read it.
func peakMB() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return kamajitest.PeakMB(&usage)
}

// Each child reads a file and answers, and its model takes a second a reply.
func BenchmarkReadOnlyChildren(b *testing.B) {
	for _, children := range []int{1, 64} {
		b.Run(fmt.Sprint(children), func(b *testing.B) {
			k := benchmarked(b, cast{
				"LEAD": steps(tasks("chihiro", slices.Repeat([]string{"CHILD"}, children)...), say("ok")),
				"CHILD": func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
					time.Sleep(time.Second)
					return steps(use("view", `{"file_path":"file"}`), say("read"))(ctx, request)
				},
			}.script, "max-parallel")
			for b.Loop() {
				succeed(k, "LEAD")
			}
			b.ReportMetric(peakMB(), "peak-MB")
		})
	}
}

// The time from one request to the next, early and late in one session.
func BenchmarkStepGrowth(b *testing.B) {
	const length, sample = 1020, 21
	var gaps []time.Duration
	var last time.Time
	k := benchmarked(b, func(_ context.Context, request models.Request) (events.ModelReplied, error) {
		step := len(request.Messages) / 2
		gaps, last = append(gaps[:step], time.Since(last)), time.Now()
		if step == length {
			return say("done"), nil
		}
		return use("view", object("file_path", "file", "limit", 100+step)), nil
	})
	var early, late []time.Duration
	for b.Loop() {
		succeed(k, "go")
		early, late = append(early, gaps[1:][:sample]...), append(late, gaps[990:][:sample]...)
	}
	for unit, gaps := range map[string][]time.Duration{"ms/step-10": early, "ms/step-1000": late} {
		slices.Sort(gaps)
		b.ReportMetric(gaps[len(gaps)/2].Seconds()*1000, unit)
	}
}

// What a process holds on to after rounds 1 and 10 of 100 commands and 20 children.
func BenchmarkLevelling(b *testing.B) {
	k := benchmarked(b, cast{
		"COMMANDS": func(_ context.Context, request models.Request) (events.ModelReplied, error) {
			if step := len(request.Messages) / 2; step < 100 {
				return shell(fmt.Sprint("echo ", step, " >> log")), nil
			}
			return say("done"), nil
		},
		"LEAD":  steps(tasks("chihiro", slices.Repeat([]string{"CHILD"}, 20)...), say("ok")),
		"CHILD": steps(use("view", `{"file_path":"file"}`), say("read")),
	}.script)
	for b.Loop() {
		for round := 1; round <= 10; round++ {
			succeed(k, "COMMANDS")
			succeed(k, "LEAD")
			if round == 1 || round == 10 {
				time.Sleep(25 * time.Second) // until NATS has let go of the blocks that it wrote
				var memory runtime.MemStats
				runtime.GC()
				runtime.GC() // the first only ages what pools hold
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapAlloc)/(1<<20), fmt.Sprint("heap-MB-", round))
				b.ReportMetric(float64(runtime.NumGoroutine()), fmt.Sprint("goroutines-", round))
				b.ReportMetric(float64(k.Bus.JetStream().Conn().NumSubscriptions()), fmt.Sprint("subscriptions-", round))
			}
		}
	}
}
