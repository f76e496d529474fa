package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kamaji/kamaji/workspace/sandbox"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

type output struct {
	mu   sync.Mutex
	kept bytes.Buffer
}

func (o *output) Write(piece []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.kept.Write(piece)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.kept.String()
}

// bench is a runner and a workspace.
type bench struct {
	*Runner
	t     testing.TB
	scope Scope
}

func newBench(t testing.TB, sandboxed bool) bench {
	if sandboxed && !sandbox.Probe().Available {
		t.Skip("no sandbox here: " + sandbox.Probe().Reason)
	}
	workspace, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	b := bench{t: t, scope: Scope{Workspace: workspace}}
	b.scope.Confinement.Sandbox = sandboxed
	b.Runner = NewRunner([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + workspace, "GIT_CONFIG_NOSYSTEM=1",
		"PAGER=less", "KEPT=1", "DROPPED=1"})
	t.Cleanup(b.Close)
	return b
}

// eitherWay runs a test outside the sandbox and in it.
func eitherWay(t *testing.T, test func(*testing.T, bench)) {
	for name, sandboxed := range map[string]bool{"bare": false, "sandboxed": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newBench(t, sandboxed))
		})
	}
}

func (b bench) run(command Command) (string, Exit) {
	b.t.Helper()
	var out output
	command.Stdout, command.Scope = &out, b.scope
	exit, err := b.Run(context.Background(), command)
	must(b.t, err)
	return out.String(), exit
}

func (b bench) path(name string) string { return filepath.Join(b.scope.Workspace, name) }

// witness makes a FIFO named "held", for processes to hold open. The function
// that it returns tells whether any does, whatever became of its id or parent.
func (b bench) witness() (held func() bool) {
	must(b.t, syscall.Mkfifo(b.path("held"), 0o600))
	fd, err := syscall.Open(b.path("held"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	must(b.t, err)
	b.t.Cleanup(func() { _ = syscall.Close(fd) })
	return func() bool {
		_, err := syscall.Read(fd, make([]byte, 1))
		return err != nil
	}
}

func (b bench) await(name string) {
	b.t.Helper()
	eventually(b.t, name+" appears", func() bool { _, err := os.Stat(b.path(name)); return err == nil })
}

func TestCommandInputOutputAndEnvironment(t *testing.T) {
	eitherWay(t, func(t *testing.T, b bench) {
		must(t, os.Mkdir(b.path("sub"), 0o755))
		long := strings.Repeat("é", 150_000)
		for name, c := range map[string]struct {
			Command
			want string
			code int
		}{
			"joined in order": {Command: Command{Script: "echo 1; echo 2 >&2; echo 3; exit 7"}, want: "1\n2\n3\n", code: 7},
			"no input":        {Command: Command{Script: "cat; read -r line || echo end"}, want: "end\n"},
			"given input":     {Command: Command{Script: "cat", Stdin: strings.NewReader(long)}, want: long},
			"unread input":    {Command: Command{Script: "echo x", Stdin: strings.NewReader(long)}, want: "x\n"},
			"no terminal": {
				Command: Command{Script: "(: </dev/tty) 2>/dev/null || test -t 0 || test -t 1 || echo none"}, want: "none\n",
			},
			"no other files": {Command: Command{Script: "for n in 3 4 5 6 7 8 9; do (: >&$n) 2>/dev/null && echo $n; done; :"}},
			"arguments": {
				Command: Command{Argv: []string{"printf", "%s|", "$(touch x)", "", "a b", "\xff"}}, want: "$(touch x)||a b|\xff|",
			},
			"folder": {Command: Command{Script: "pwd", Dir: b.path("sub")}, want: b.path("sub") + "\n"},
			"environment": {
				Command: Command{Script: "echo $KEPT,$DROPPED,$NEW,$PAGER", Env: []string{"NEW=a=b", "DROPPED"}}, want: "1,,a=b,cat\n",
			},
			"a signal":       {Command: Command{Script: "kill -9 $$"}, code: 137},
			"its own group":  {Command: Command{Script: "kill 0; sleep 60"}, code: 143},
			"a long script":  {Command: Command{Script: "cat <<'END'\n" + long + "$1\nEND\necho $#"}, want: long + "$1\n0\n"},
			"standard names": {Command: Command{Script: "echo a >/dev/stdout; echo b >/dev/stderr; cat /dev/stdin"}, want: "a\nb\n"},
		} {
			if got, exit := b.run(c.Command); got != c.want || exit.Code != c.code {
				t.Errorf("%s: got %.200q and code %d", name, got, exit.Code)
			}
		}
		var problems output
		if got, _ := b.run(Command{Script: "echo out; echo err >&2", Stderr: &problems}); got != "out\n" || problems.String() != "err\n" {
			t.Errorf("separate outputs: %q and %q", got, problems.String())
		}
	})
}

func TestCommandsThatCannotStart(t *testing.T) {
	eitherWay(t, func(t *testing.T, b bench) {
		must(t, os.WriteFile(b.path("planted"), []byte("#!/bin/sh\n"), 0o755))
		for want, command := range map[string]Command{
			"not found in":   {Argv: []string{"planted"}, Env: []string{"PATH=.:"}},
			"NUL":            {Script: "echo \x00"},
			"no such folder": {Script: ":", Dir: b.path("gone")},
			"longer than":    {Script: strings.Repeat(" ", 16<<20)},
		} {
			command.Scope = b.scope
			if _, err := b.Run(t.Context(), command); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want an error with %q, got %v", want, err)
			}
		}
		b.Close()
		if _, err := b.Start(Command{Script: ":", Scope: b.scope}); err == nil {
			t.Error("a closed runner started a command")
		}
	})
}

func TestEditorsAndPromptsFailWithTheReason(t *testing.T) {
	b := newBench(t, false)
	b.run(Command{Script: "git init -q && git config user.name a && git config user.email a@example.com && git config core.editor vi"})
	for script, want := range map[string]string{
		"git commit --allow-empty": "no terminal for an editor",
		`printf 'protocol=https\nhost=example.invalid\n' | git credential fill`: "terminal prompts disabled",
	} {
		if got, exit := b.run(Command{Script: script}); exit.Code == 0 || !strings.Contains(got, want) {
			t.Errorf("%s: code %d and %q", script, exit.Code, got)
		}
	}
}

// spawnStrays starts descendants that hold the witness: an orphan, one that ignores
// SIGTERM and, through this test's binary, one in a group and one in a session of
// its own.
func spawnStrays(t testing.TB, b bench) string {
	self, err := os.Executable()
	must(t, err)
	content, err := os.ReadFile(self)
	must(t, err)
	syscall.ForkLock.RLock() // a fork would inherit the open file, and make it busy
	err = os.WriteFile(b.path("self"), content, 0o755)
	syscall.ForkLock.RUnlock()
	must(t, err)
	return `exec 5>held
		(sleep 600 &)
		(trap '' TERM; touch stubborn; sleep 600) &
		(ROLE=group ./self &)
		ROLE=session ./self &
		until [ -e stubborn ] && [ -e group ] && [ -e session ]; do sleep 0.02; done
		echo so far
		`
}

func TestMain(m *testing.M) {
	switch role := os.Getenv("ROLE"); role {
	case "":
		os.Exit(m.Run())
	case "kamaji":
		workspace, _ := os.Getwd()
		command := Command{Script: os.Getenv("SCRIPT"), Scope: Scope{Workspace: workspace}}
		command.Scope.Confinement.Sandbox, _ = strconv.ParseBool(os.Getenv("SANDBOXED"))
		runner := NewRunner([]string{"PATH=" + os.Getenv("PATH")})
		_, _ = runner.Run(context.Background(), command)
		defer runner.Close()
	case "group":
		_ = syscall.Setpgid(0, 0)
		_ = os.WriteFile(role, nil, 0o600)
	case "session":
		_, _ = syscall.Setsid()
		_ = os.WriteFile(role, nil, 0o600)
	}
	time.Sleep(10 * time.Minute)
}

func TestATimeoutEndsAllThatWasStarted(t *testing.T) {
	eitherWay(t, func(t *testing.T, b bench) {
		held := b.witness()
		var out output
		p, err := b.Start(Command{Script: spawnStrays(t, b) + "touch ready; sleep 600", Stdout: &out, Scope: b.scope})
		must(t, err)
		b.await("ready")
		exit, err := p.Finish(t.Context(), time.Millisecond)
		if err != nil || !exit.TimedOut || exit.Signal != syscall.SIGTERM || !strings.HasPrefix(out.String(), "so far\n") {
			t.Errorf("got %+v, %v and %q", exit, err, out.String())
		}
		eventually(t, "all have ended", func() bool { return !held() })
	})
}

func TestACancelledCommandMayCleanUp(t *testing.T) {
	eitherWay(t, func(t *testing.T, b bench) {
		ctx, cancel := context.WithCancel(t.Context())
		p, err := b.Start(Command{Script: "trap 'exit 3' TERM; sleep 600 & : >ready; wait", Scope: b.scope})
		must(t, err)
		b.await("ready")
		cancel()
		if exit, err := p.Finish(ctx, 0); !errors.Is(err, context.Canceled) || exit.TimedOut || exit.Code != 3 {
			t.Errorf("got %+v and %v", exit, err)
		}
	})
}

func TestWhatIsLeftRunningBlocksNoCallAndEndsWithTheRunner(t *testing.T) {
	eitherWay(t, func(t *testing.T, b bench) {
		held := b.witness()
		var now, later output
		script := "exec 5>held; (until [ -e go ]; do sleep 0.02; done; while :; do echo later; sleep 0.02; done) & echo done"
		p, err := b.Start(Command{Script: script, Stdout: &now, Later: &later, Scope: b.scope})
		must(t, err)
		if exit := p.Wait(); exit.Code != 0 || !p.Running() {
			t.Fatalf("got %+v, running %v", exit, p.Running())
		}
		must(t, os.WriteFile(b.path("go"), nil, 0o600))
		eventually(t, "it goes on printing", func() bool { return strings.Count(later.String(), "later") > 2 })
		b.Close()
		eventually(t, "it has ended", func() bool { return !held() && !p.Running() })
		if now.String() != "done\n" {
			t.Errorf("the call got %q", now.String())
		}
	})
}

type slowWriter struct{ io.Writer }

func (s slowWriter) Write(piece []byte) (int, error) {
	time.Sleep(2 * drainTimeout)
	return s.Writer.Write(piece)
}

func TestASlowReaderLosesNothing(t *testing.T) {
	b := newBench(t, false)
	var out output
	_, err := b.Run(t.Context(), Command{Script: "sleep 600 & head -c 200000 /dev/zero", Stdout: slowWriter{&out}, Scope: b.scope})
	if err != nil || len(out.String()) != 200000 {
		t.Errorf("got %d bytes and %v", len(out.String()), err)
	}
}

func TestALongLivedChildWithPipes(t *testing.T) {
	eitherWay(t, func(t *testing.T, b bench) {
		theirInput, input, err := os.Pipe()
		must(t, err)
		replies, theirOutput, err := os.Pipe()
		must(t, err)
		defer replies.Close()
		p, err := b.Start(Command{Argv: []string{"cat"}, Stdin: theirInput, Stdout: theirOutput, Stderr: io.Discard, Scope: b.scope})
		must(t, errors.Join(err, theirInput.Close(), theirOutput.Close()))
		fmt.Fprint(input, "ping")
		reply := make([]byte, 4)
		_, err = io.ReadFull(replies, reply)
		must(t, errors.Join(err, input.Close()))
		if exit := p.Wait(); string(reply) != "ping" || exit.Code != 0 {
			t.Errorf("got %q and %+v", reply, exit)
		}
	})
}

func TestNothingSurvivesSIGKILL(t *testing.T) {
	for name, ending := range map[string]string{"during a command": "touch ready; sleep 600", "after it": "kill -9 $!; touch ready"} {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, func(t *testing.T, b bench) {
				if runtime.GOOS != "linux" {
					t.Skip("without /proc the watchdog reaches only a command's first process group")
				}
				held := b.witness()
				kamaji := exec.Command("/proc/self/exe")
				kamaji.Dir = b.scope.Workspace
				kamaji.Env = append(os.Environ(), "ROLE=kamaji", "SCRIPT="+spawnStrays(t, b)+ending,
					fmt.Sprint("SANDBOXED=", b.scope.Confinement.Sandbox))
				must(t, kamaji.Start())
				b.await("ready")
				wasHeld := held()
				must(t, kamaji.Process.Kill())
				_ = kamaji.Wait()
				if !wasHeld {
					t.Fatal("nothing was running")
				}
				eventually(t, "all have ended", func() bool { return !held() })
			})
		})
	}
}

func TestAWatchdogThatWasKilledIsReplaced(t *testing.T) {
	b := newBench(t, false)
	held := b.witness()
	b.run(Command{Script: "exec 5>held; sleep 600 &"})
	current := func() (*os.File, int) {
		b.watchdog.mu.Lock()
		defer b.watchdog.mu.Unlock()
		return b.watchdog.input, b.watchdog.pid
	}
	first, pid := current()
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(t, "there is another", func() bool { input, _ := current(); return input != nil && input != first })
	second, _ := current()
	must(t, second.Close()) // as when Kamaji dies
	eventually(t, "it has ended the command", func() bool { return !held() })
}

func TestAProcessTreeIncludesTheSessionsItStarts(t *testing.T) {
	entries := []tableEntry{
		{pid: 31, parent: 1, session: 30}, {pid: 30, parent: 11, session: 30}, // begun by a member
		{pid: 11, parent: 1, session: 10},
		{pid: 2, parent: 1, session: 2}, {pid: 20, parent: 2, session: 20}, // others'
	}
	got := newProcessTree(10).among(entries)
	slices.Sort(got)
	if !slices.Equal(got, []int{11, 30, 31}) {
		t.Errorf("got %v", got)
	}
}

func TestResourcesDoNotLeak(t *testing.T) {
	count := func() [2]int {
		files, err := os.ReadDir("/dev/fd")
		must(t, err)
		return [2]int{runtime.NumGoroutine(), len(files)}
	}
	for _, sandboxed := range []bool{false, true} {
		t.Run(fmt.Sprint("sandboxed=", sandboxed), func(t *testing.T) {
			b := newBench(t, sandboxed)
			b.run(Command{Script: ":"})
			before := count()
			var workers sync.WaitGroup
			for range 4 {
				workers.Go(func() {
					for i := range 250 {
						var out output
						_, err := b.Run(t.Context(), Command{
							Script: fmt.Sprint("echo ", i), Stdin: strings.NewReader("x"), Stdout: &out, Timeout: time.Hour, Scope: b.scope,
						})
						if err != nil || out.String() != fmt.Sprintln(i) {
							t.Errorf("command %d gave %q and %v", i, out.String(), err)
							return
						}
					}
				})
			}
			workers.Wait()
			eventually(t, "all is given back", func() bool {
				b.mu.Lock()
				defer b.mu.Unlock()
				b.watchdog.mu.Lock()
				defer b.watchdog.mu.Unlock()
				now := count()
				return now[0] <= before[0] && now[1] <= before[1] && len(b.sessions)+len(b.watchdog.known) == 0
			})
		})
	}
}

func BenchmarkCommand(b *testing.B) {
	b.Run("exec", func(b *testing.B) {
		for b.Loop() {
			_, err := exec.Command(posixShell, "-c", "echo x").Output()
			must(b, err)
		}
	})
	for name, sandboxed := range map[string]bool{"bare": false, "sandboxed": true} {
		b.Run(name, func(b *testing.B) {
			bench := newBench(b, sandboxed)
			bench.run(Command{Script: "mkdir -p .git/hooks && touch .git/config .env"})
			bench.scope.Confinement.Unreadable = []string{"**/.env", "**/*.pem"}
			bench.scope.Confinement.Unwritable = []string{".git/config", ".git/hooks", ".kamaji"}
			for b.Loop() {
				bench.run(Command{Script: "echo x"})
			}
		})
	}
}
