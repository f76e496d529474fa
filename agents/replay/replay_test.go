package replay

import (
	"encoding/json"
	"testing"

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
		{"<C object at 0x7f6f18f61790>", "<C object at 0x104f3c790>", true},
		{"goroutine 7 [running]:\nT(0xc000012345?)", "goroutine 20 [running]:\nT(0x3a2546a72248?)", true},
		{"_logs/2026-12-31T03_45_09_135Z-debug-0.log", "_logs/2027-01-01T04_45_11_284Z-debug-0.log", true},
		{"(node:41) pid 7 in /tmp/tmpab_d1234/f on localhost:40001", "(node:512) pid 88 in /tmp/tmp9zyxwvut/f on localhost:51234", true},
		{"npm error path /work", "npm error path /copies/***/work", true},
		{"Dropped (aaaaaaa1)", "Dropped (bbbbbbb1)", true},
		{"sum aaaaaaa1", "sum ccccccc1", false},
		{"got 0xdeadbeef", "got 0xcafebabe", false},
		{"on localhost:8080", "on localhost:8081", false},
		{"/workshop", "/scratchshop", false},
		{"3 passed in 1s", "2 passed in 1s", false},
		{"5 seeds", "6 seeds", false},
		{"f.go:12:34: wrong", "f.go:13:34: wrong", false},
	} {
		was, is := comparison{
			recordedAt: []string{"/work"}, nowAt: []string{"/scratch", "/copies/2acb23da-1ab4-47cf-8d90-5e95af679757/work"},
			remade: func([]string) []string { return []string{"bbbbbbb1"} },
		}.normalize(c.recorded, c.now)
		if same := was == is; same != c.same {
			t.Errorf("%q and %q: the same is %t", c.recorded, c.now, same)
		}
	}
	if shown(events.ToolFinished{ExitCode: new(1)}) == shown(events.ToolFinished{ExitCode: new(2)}) {
		t.Error("exit codes are not compared")
	}
}

func TestWhatOnlyPrintsFilesIsComparedExactly(t *testing.T) {
	outputs := outputFiles{"/tmp/run.log", "build"}
	for command, want := range map[string]bool{
		"cat conf.py": true, "cd sub && grep -n T conf.py | head -3; echo ---": true, "git diff": true, "rg T": true,
		"cat conf.py; pytest": false, "echo $$": false, "echo $(date)": false, "time cat f": false, "ls -l": false, "git log": false,
		"tail /tmp/run.log": false, "cat *.log": false, "wc < run.log": false, "cat build/out/x": false, "cat 'unclosed": false,
	} {
		used := accessOf(events.Plan{Effects: events.Effects{Command: command}})
		if got := outputs.isExact(used, events.ToolFinished{}, events.ToolFinished{}); got != want {
			t.Errorf("%s: exact is %t", command, got)
		}
	}
}

func TestAJobsLinesAreComparedWhicheverCallGetsThem(t *testing.T) {
	running := func(output string) events.ToolFinished {
		return events.ToolFinished{
			Status: events.StatusOK, Output: output + "[Job j0a1b2c is running.]", Job: events.JobStatus{Running: true},
		}
	}
	ended := func(output string) events.ToolFinished {
		return events.ToolFinished{Status: events.StatusOK, Output: output, ExitCode: new(0)}
	}
	for rest, same := range map[string]bool{"b\nc\n": true, "b\n": false, "x\nc\n": false} {
		var j job
		if was, is := j.take(running("a\nb\n"), running("a\n")); shown(was) != shown(is) {
			t.Fatalf("%q and %q", shown(was), shown(is))
		}
		if was, is := j.take(ended("c\n"), ended(rest)); (shown(was) == shown(is)) != same {
			t.Errorf("%q and %q", shown(was), shown(is))
		}
	}
}

func TestRelocate(t *testing.T) {
	places := map[string]string{"/home/a&é": "/home/a&é/.state/copy", "/home/a&é/.state/old": "/child"}
	got := relocate(json.RawMessage(`{"n": 12345678901234567890, "p": ["\/home\/a&\u00e9\/f", `+
		`"cd /home/a&é/.state/old; ls /home/a&é.bak"]}`), places)
	const want = `{"n":12345678901234567890,"p":["/home/a\u0026é/.state/copy/f","cd /child; ls /home/a\u0026é.bak"]}`
	if string(got) != want {
		t.Fatalf("%s", got)
	}
}
