package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

var say, use = scripted.Say, scripted.Use

func shell(command string) events.ModelReplied {
	return use("shell_execute", `{"command":`+quoted(command)+`}`)
}

func free(args ...string) []string { return slices.Concat(args, []string{"--profile", "unrestricted"}) }

func TestTheAnswerAloneGoesToStandardOutput(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.playSteps(shell("env > seen"), say("the \x1b[31manswer"))
	p := u.command(free("run", "-")...)
	p.Stdin = strings.NewReader("\ufeffhéllo\r\n")
	must(t, p.Start())
	u.expect(p, 0, "shell_execute", "cost unknown")
	if p.out.String() != "the answer\n" {
		t.Errorf("standard output holds %q", &p.out)
	}
	if said := kamajitest.Of[events.UserMessage](eventsIn(t, u.do("log", "last", "--json"))); said[0].Text != "héllo\n" {
		t.Errorf("the prompt is %q", said[0].Text)
	}
	if strings.Contains(u.Get("seen"), u.Env["OPENAI_API_KEY"]) {
		t.Error("a command was given the provider's key")
	}
	must(t, filepath.WalkDir(u.Home, func(path string, entry fs.DirEntry, err error) error {
		if info, _ := entry.Info(); err == nil && info.Mode().Perm()&0o077 != 0 && !info.IsDir() && info.Mode().IsRegular() {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestBadInputNamesTheCauseAndTheRemedy(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.expect(u.start("run", "hi"), exitUsage, "Ollama", "kamaji demo")
	u.playSteps(say("hello"))
	for _, c := range []struct{ args, want []string }{
		{[]string{"rnu"}, []string{"did you mean run"}},
		{[]string{"run"}, []string{"an argument is missing", "--help"}},
		{[]string{"run", "--colour", "x", "hi"}, []string{"--colour", "--help"}},
		{[]string{"run", "--max-steps", "many", "hi"}, []string{"--max-steps", "whole number"}},
		{[]string{"run", "--model", "nosuch/x", "hi"}, []string{"nosuch", "ollama"}},
		{[]string{"run", "--agent", "nobody", "hi"}, []string{"nobody", "chihiro"}},
		{[]string{"run", "--session", "ffff", "hi"}, []string{"ffff", "kamaji sessions"}},
		{[]string{"run", "--continue", "hi"}, []string{"no conversation", "kamaji run"}},
		{[]string{"run", "--image", "none.png", "hi"}, []string{"none.png"}},
		{[]string{"team", "hi"}, []string{"--check"}},
		{[]string{"workflow", "run", "fix-bug"}, []string{"--input bug="}},
		{[]string{"workflow", "run", "nothing"}, []string{"review"}},
		{nil, []string{"needs a terminal"}},
	} {
		u.expect(u.start(c.args...), exitUsage, c.want...)
	}
	if listed := u.do("sessions", "--json"); listed != "" {
		t.Errorf("a refused command left a session: %s", listed)
	}
	u.Put(filepath.Join(u.Home, "config.toml"), "\ufeff\r\nmodel = openai\r\n")
	u.expect(u.start("run", "hi"), exitUsage, "config.toml", "2")
	u.Put("file", "")
	u.Env["KAMAJI_HOME"] = u.Path("file/home")
	if p := u.start("run", "hi"); p.Wait() == nil || !strings.Contains(p.err.String(), "file/home") {
		t.Errorf("with a home that cannot be made: %s", &p.err)
	}
}

func TestALimitAndAnInterruptHaveTheirOwnStatus(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.playSteps(shell("true"), shell("touch begun; sleep 600"), say("went on"))
	u.expect(u.start(free("run", "--max-steps", "1", "go")...), exitLimit, "--max-steps")
	p := u.start(free("run", "--continue", "more")...)
	kamajitest.Eventually(t, "the command", func() bool { return u.Has("begun") })
	must(t, p.Process.Signal(os.Interrupt))
	u.expect(p, exitInterrupted)
	u.expect(u.start("run", "--continue", "and now"), 0, "went on")
	u.do("replay", "last", "--check")
}

func TestAKilledCommandIsReportedWithItsOutputAndNeverRunAgain(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		u := newUser(t)
		u.playSteps(shell("echo part$((40+2)); echo x >> count; sleep 600"), say("recovered"))
		p := u.start(free("run", "go")...)
		kamajitest.Eventually(t, "the output to be kept", func() bool { return u.Has("count") && u.homeHolds("part42") })
		must(t, p.Process.Signal(signal))
		_ = p.Wait()
		u.awaitNoProcess()
		u.expect(u.start("resume"), 0, "recovered")
		result := kamajitest.Of[events.ToolFinished](eventsIn(t, u.do("log", "last", "--json")))[0]
		if result.Status != events.StatusUnknown || !strings.Contains(result.Output, "part42") || u.Get("count") != "x\n" {
			t.Errorf("after %v: got %+v, and the count %q", signal, result, u.Get("count"))
		}
	}
}

func (u user) homeHolds(text string) (found bool) {
	_ = filepath.WalkDir(u.Home, func(path string, entry fs.DirEntry, err error) error {
		found = found || err == nil && entry.Type().IsRegular() && strings.Contains(u.Get(path), text)
		return nil
	})
	return found
}

// awaitNoProcess finds a user's processes by their HOME, where the system shows it.
func (u user) awaitNoProcess() {
	u.T.Helper()
	kamajitest.Eventually(u.T, "every process to end", func() bool {
		paths, _ := filepath.Glob("/proc/[0-9]*/environ")
		return !slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(u.Get(path), "HOME="+u.Env["HOME"]+"\x00") })
	})
}

func TestASuspendedHostBlocksNobody(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.play(func(prompt string) []events.ModelReplied {
		if prompt == "host" {
			return []events.ModelReplied{shell("touch begun; until [ -f go-on ]; do sleep 0.02; done"), say("host done")}
		}
		return []events.ModelReplied{say("guest done")}
	})
	host := u.start(free("run", "host")...)
	kamajitest.Eventually(t, "the command", func() bool { return u.Has("begun") })
	must(t, host.Process.Signal(syscall.SIGTSTP))
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(host.Process.Pid, &status, syscall.WUNTRACED, nil); err != nil || status.Exited() {
		t.Fatalf("the host did not stop: %v, %v", status, err)
	}
	u.expect(u.start("run", "guest"), 0, "guest done")
	u.Put("go-on", "")
	must(t, host.Process.Signal(syscall.SIGCONT))
	u.expect(host, 0, "host done")
	u.do("verify")
}

func TestTheDemoMendsItsProjectWithNoModel(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.expect(u.start("demo"), 0, "scripted", "FAIL  receipt", "ok    receipt", "three faults")
	projects, _ := filepath.Glob(filepath.Join(u.Env["TMPDIR"], "kamaji-demo-*"))
	u.Workspace = projects[0]
	u.expect(u.start(free("tool", "shell_execute", "sh check.sh")...), 0)
}

func TestAnEmptyIDNamesNoSession(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.playSteps(events.ModelReplied{Text: "hello"})
	u.do("run", "go")
	for _, args := range [][]string{
		{"undo", ""}, {"redo", ""}, {"diff", ""}, {"resume", ""}, {"compact", ""}, {"run", "--session", "", "go"},
	} {
		u.expect(u.start(args...), exitUsage)
	}
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.playSteps(events.ModelReplied{Text: "hello"})
	readOnly, err := os.Open(os.DevNull)
	must(t, err)
	defer readOnly.Close()
	for _, args := range [][]string{{"run", "go"}, {"log", "last"}, {"replay", "last", "--json"}} {
		p := u.command(args...)
		p.Stdout = readOnly
		must(t, p.Start())
		u.expect(p, exitFailed, "write /dev/stdout")
	}
}
