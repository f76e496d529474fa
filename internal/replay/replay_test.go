package replay

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/kamaji/kamaji/events"
)

func TestWhatCountsAsTheSameResult(t *testing.T) {
	for _, c := range []struct {
		recorded, now string
		same          bool
	}{
		{"ok  \tpkg\t0.012s", "ok  \tpkg\t(cached)", true},
		{"--- PASS: TestX (0.00s)", "--- PASS: TestX (1.25s)", true},
		{"3 passed in 1m 2.5s", "3 passed in 870 ms", true},
		{"real\t0m0.003s", "real\t0m0.010s", true},
		{"modified 2026-01-02T03:04:05.6+01:00", "modified 2026-02-03T04:05:06Z", true},
		{"-rw-r--r-- 1 Jan  2 03:04 f", "-rw-r--r-- 1 Dec 25 13:14 f", true},
		{"in /work/f, /work.", "in /scratch/f, /scratch.", true},
		{"/workshop", "/scratchshop", false},
		{"3 passed in 1s", "2 passed in 1s", false},
		{"5 seeds", "6 seeds", false},
		{"f.go:12:34: wrong", "f.go:13:34: wrong", false},
	} {
		result := events.ToolFinished{Status: events.StatusOK}
		if same := steady(result, c.recorded, "/work", "") == steady(result, c.now, "/scratch", ""); same != c.same {
			t.Errorf("%q and %q: the same is %t", c.recorded, c.now, same)
		}
	}
	if steady(events.ToolFinished{ExitCode: new(1)}, "", "/a", "") == steady(events.ToolFinished{ExitCode: new(2)}, "", "/a", "") {
		t.Error("exit codes are not compared")
	}
}

func TestRelocate(t *testing.T) {
	places := map[string]string{"/home/a&é": "/home/a&é/.state/copy", "/home/a&é/.state/old": "/child"}
	got := relocate(json.RawMessage(`{"n": 12345678901234567890, "p": ["\/home\/a&\u00e9\/f", "cd /home/a&é/.state/old; ls /home/a&é.bak"]}`), places)
	const want = `{"n":12345678901234567890,"p":["/home/a\u0026é/.state/copy/f","cd /child; ls /home/a\u0026é.bak"]}`
	if string(got) != want {
		t.Fatalf("%s", got)
	}
}

func TestPause(t *testing.T) {
	var zero time.Time
	for _, c := range []struct {
		gap   time.Duration
		speed float64
		want  time.Duration
	}{{time.Second, 0, 0}, {time.Second, 4, time.Second / 4}, {time.Second, 0.5, 2 * time.Second}, {time.Hour, 1, maxPause}, {-time.Second, 1, 0}, {time.Second, 1e-300, time.Hour}} {
		if got := pause(zero, zero.Add(c.gap), c.speed); got != c.want {
			t.Errorf("%+v: %v", c, got)
		}
	}
}

func TestSplitKeepsChildrenInterleavedAndPlayCanBeStopped(t *testing.T) {
	trees := Recording{Events: []events.Event{
		{Session: "a", Data: events.SessionStarted{}}, {Session: "b", Data: events.SessionStarted{}},
		{Session: "c", Data: events.SessionStarted{Parent: "a"}}, {Session: "a"}, {Session: "c", Time: time.Now()},
	}}.Split()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	shown := ""
	err := trees[0].Play(ctx, 1e-6, func(event events.Event) {
		if shown += event.Session; len(shown) == 3 {
			stop()
		}
	})
	if len(trees) != 2 || shown != "aca" || !errors.Is(err, context.Canceled) {
		t.Fatalf("%d trees, shown %q, %v", len(trees), shown, err)
	}
}
