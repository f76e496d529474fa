package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
)

// newDetachingUser plays a script whose command notes its prompt and $WHO, and then waits for the file go-on.
func newDetachingUser(t testing.TB) user {
	u := newUser(t)
	u.Env["KAMAJI_MAX_TASKS"] = "1"
	u.play(func(prompt string) []events.ModelReplied {
		return []events.ModelReplied{shell("echo " + prompt + "$WHO >> ran; until [ -f go-on ]; do sleep 0.02; done"), say("did " + prompt)}
	})
	t.Cleanup(u.killDetached)
	return u
}

func (u user) detach(args ...string) string {
	u.T.Helper()
	return strings.TrimSpace(u.do(append(args, "--detach")...))
}

func (u user) awaitFile(name, content string) {
	u.T.Helper()
	kamajitest.Eventually(u.T, fmt.Sprintf("%q in %s", content, name), func() bool { return u.Get(name) == content })
}

func (u user) expectStates(want ...string) {
	u.T.Helper()
	var got []string
	for _, s := range u.listed() {
		got = append(got, fmt.Sprintf("%s %s %s", s.Title, s.State, s.Status))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		u.T.Fatalf("the sessions are %q, want %q", got, want)
	}
}

func TestDetachedTasksRunInOrderEachWithItsOwnEnvironment(t *testing.T) {
	t.Parallel()
	u := newDetachingUser(t)
	var ids []string
	for i, prompt := range []string{"a", "b", "c", "d"} {
		u.Env["WHO"] = strconv.Itoa(i)
		ids = append(ids, u.detach(free("run", prompt)...))
	}
	u.awaitFile("ran", "a0\n")
	u.expectStates("a working running", "b queued waiting", "c queued waiting", "d queued waiting")
	u.expect(u.start("sessions", "--state", "queued"), 0, "2 tasks to start before it; 1 working")
	u.expect(u.start("run", "--session", ids[1], "more"), exitFailed, "queued")
	u.expect(u.start("undo", ids[1]), exitFailed, "queued")
	u.expect(u.start("attach", "--stop", ids[2]), exitInterrupted)

	left := u.start("attach", "--json", ids[0])
	kamajitest.Eventually(t, "attach to open the ledger", func() bool {
		links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", left.Process.Pid))
		return slices.ContainsFunc(links, func(link string) bool {
			target, _ := os.Readlink(link)
			return strings.HasPrefix(target, "socket:")
		})
	})
	must(t, left.Process.Signal(syscall.SIGINT))
	u.expect(left, exitInterrupted)

	u.Put("go-on", "")
	u.expect(u.start("attach", ids[3]), 0, "did d")
	u.expect(u.start("attach", ids[0]), 0, "did a")
	u.awaitFile("ran", "a0\nb1\nd3\n")
	u.awaitNoProcess()
	for _, id := range ids {
		u.do("replay", id, "--check")
	}
}

func TestTheQueueSurvivesTheDeathOfEveryProcess(t *testing.T) {
	t.Parallel()
	u := newDetachingUser(t)
	u.Env["WHO"] = "-before"
	first, _, third := u.detach(free("run", "a")...), u.detach(free("run", "b")...), u.detach(free("run", "c")...)
	u.awaitFile("ran", "a-before\n")
	following := u.start("attach", first)
	u.killDetached()
	u.expect(following, exitFailed, "interrupted", "kamaji resume")
	u.killDetached() // which attach may have restarted
	u.Put("ran", "")
	if paths := u.stateWith(u.Env["OPENAI_API_KEY"]); len(paths) > 0 {
		t.Errorf("%q hold the key", paths)
	}

	u.Env["WHO"] = "-after"
	u.Put("go-on", "")
	u.expect(u.start("attach", third), 0, "restarted", "did c")
	if ran := u.Get("ran"); !strings.HasSuffix(ran, "c-after\n") || strings.Contains(ran, "a-") {
		t.Errorf("what ran is %q", ran)
	}
	if u.detach("resume", first) != first {
		t.Error("resume printed another id")
	}
	u.expect(u.start("attach", first), 0, "did a")
	u.awaitNoProcess()
	u.do("verify")
}

func TestADetachedTurnIsRefusedBeforeItsIDIsPrinted(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.expect(u.start("run", "--detach", "go"), exitUsage, "model")
	u.playSteps(say("done"))
	if p := u.expect(u.start("run", "--detach", "--agent", "nobody", "go"), exitUsage, "nobody"); p.out.Len() > 0 {
		t.Errorf("it printed %q", &p.out)
	}
	u.awaitNoProcess()
	u.expectStates()
}

func TestADetachedTasksQuestionWaitsAndCanBeStoppedAfterACrash(t *testing.T) {
	t.Parallel()
	u := newDetachingUser(t)
	id := u.detach("run", "a")
	kamajitest.Eventually(t, "the question", func() bool { return len(u.listed("--state", "needs-you")) == 1 })
	u.killDetached()
	u.expectStates("a interrupted interrupted")
	u.expect(u.start("attach", "--stop", id), exitInterrupted)
	u.expectStates("a stopped idle")
}

func TestSessionsAreFilteredAndRenamed(t *testing.T) {
	t.Parallel()
	u := newDetachingUser(t)
	u.Put("go-on", "")
	failed := u.detach(free("run", "--max-steps", "1", "a")...)
	u.expect(u.start("attach", failed), exitLimit)
	u.do(free("run", "b")...)
	u.do("rename", failed[:8], "the", "\x1b[31mfirst\n")
	u.expect(u.start("rename", failed, " "), exitUsage, "1 to 80")
	u.expect(u.start("sessions", "--state", "broken"), exitUsage, "needs-you")
	u.expect(u.start("sessions", "--state", "Failed"), 0, "the first [", "--max-steps")
	for filter, want := range map[string]int{
		"--kind=task": 1, "--kind=tool,chat": 2, "--state=idle": 2, "--state=running": 0, "--workspace=..": 2, "--workspace=below": 0,
	} {
		if got := len(u.listed(filter)); got != want {
			t.Errorf("%s lists %d, want %d", filter, got, want)
		}
	}
	if u.listed()[0].Title != "b" {
		t.Error("a rename changed which session is the last")
	}
	u.Put("saved", u.do("export", failed))
	u.Env["KAMAJI_HOME"] = t.TempDir()
	u.do("import", "saved")
	u.expectStates("the first failed idle")
}

// BenchmarkDetachedTasks holds 32 isolated tasks open at once in a repository of 10,000 files, each after an edit and a
// sandboxed command, with two more in the queue. It adds up the memory of all their processes.
func BenchmarkDetachedTasks(b *testing.B) {
	const tasks, queued, files = 32, 2, 10_000
	u := newUser(b)
	u.Env["KAMAJI_MAX_TASKS"] = strconv.Itoa(tasks)
	for i := range files {
		content := fmt.Sprintf("package part // %d\n%s", i, strings.Repeat("// a line of text\n", 100))
		u.Put(fmt.Sprintf("part%d/file%d.go", i/100, i), content)
	}
	u.do(free("tool", "shell_execute", "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a")...)
	var working sync.WaitGroup
	working.Add(tasks)
	measured := make(chan struct{})
	u.answer(func(prompt string, done int) events.ModelReplied {
		switch {
		case done == 0:
			return use("file_write", `{"file_path":"`+prompt+`","content":"new\n"}`)
		case done == 1:
			return shell("echo more >> part0/file0.go")
		case strings.HasPrefix(prompt, "working"):
			working.Done()
			<-measured
		}
		return say("done")
	})
	defer close(measured)
	defer u.killDetached()
	start := func(name string, count int) {
		for i := range count {
			u.detach("run", "--isolate", "--profile", "dev", name+strconv.Itoa(i))
		}
	}
	began := time.Now()
	start("working", tasks)
	b.ReportMetric(time.Since(began).Seconds()/tasks, "s/start")
	working.Wait()
	started := u.detachedProcesses()
	pss, rss := u.memory(started)
	start("queued", queued)
	time.Sleep(2 * time.Second) // the last one is still closing its services
	queuedPSS, _ := u.memory(slices.DeleteFunc(u.detachedProcesses(), func(pid int) bool { return slices.Contains(started, pid) }))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(pss, "PSS-MB")
	b.ReportMetric(rss, "RSS-MB")
	b.ReportMetric(queuedPSS/queued, "PSS-MB/queued")
	if len(u.listed("--state", string(client.TaskWorking), "--kind", "task")) != tasks || pss > 1500 {
		b.Errorf("%d tasks must work at once in under 1,500 MB, and they took %.0f", tasks, pss)
	}
}

// memory adds up some processes and all their descendants, in MB.
func (u user) memory(pids []int) (pss, rss float64) {
	for pids = slices.Clone(pids); len(pids) > 0; pids = pids[1:] {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pids[0]))
		for _, list := range lists {
			var children []int
			must(u.T, json.Unmarshal([]byte("["+strings.Join(strings.Fields(u.Get(list)), ",")+"]"), &children))
			pids = append(pids, children...)
		}
		for line := range strings.Lines(u.Get(fmt.Sprintf("/proc/%d/smaps_rollup", pids[0]))) {
			var name string
			var kB float64
			if _, err := fmt.Sscan(line, &name, &kB); err == nil && name == "Pss:" {
				pss += kB * 1024 / 1e6
			} else if err == nil && name == "Rss:" {
				rss += kB * 1024 / 1e6
			}
		}
	}
	return pss, rss
}
