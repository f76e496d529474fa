package shell_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

type args map[string]any

// session makes calls, one turn each.
type session struct {
	*kamajitest.Kamaji
	id ledger.Summary
}

func newSession(t *testing.T, prepare ...func(*kamajitest.Site)) *session {
	t.Parallel()
	site := kamajitest.NewSite(t)
	for _, change := range prepare {
		change(site)
	}
	k := site.Start(app.Services{})
	return &session{Kamaji: k, id: k.NewSession()}
}

type result struct {
	events.ToolFinished
	facts struct {
		Job                string
		Running, Sandboxed bool
		TimedOut           bool `json:"timed_out"`
	}
}

func (s *session) call(name string, input args) (r result) {
	s.T.Helper()
	encoded, err := json.Marshal(input)
	kamajitest.Must(s.T, err)
	call, err := client.CallByHand(name, string(encoded))
	kamajitest.Must(s.T, err)
	request := s.Turn(s.id, events.GoalCalls)
	request.Calls = []events.Call{call}
	r.ToolFinished = s.Do(request).Results[0]
	if r.Metadata != nil {
		kamajitest.Must(s.T, json.Unmarshal(r.Metadata, &r.facts))
	}
	return r
}

func (s *session) sh(command string) result {
	return s.call("shell_execute", args{"command": command})
}

func (s *session) expect(r result, status events.Status, parts ...string) {
	s.T.Helper()
	for _, part := range parts {
		if unwanted, negated := strings.CutPrefix(part, "!"); strings.Contains(r.Output, unwanted) == negated {
			s.T.Errorf("want %q of:\n%.2000s", part, r.Output)
		}
	}
	if r.Status != status {
		s.T.Errorf("status %s, want %s:\n%.2000s", r.Status, status, r.Output)
	}
}

const ok, failed = events.StatusOK, events.StatusError

func TestResults(t *testing.T) {
	s := newSession(t)
	for _, name := range []string{"shell_execute", "bash"} {
		if r := s.Tool(name, "echo out; echo err >&2; pwd"); r.Output != "out\nerr\n"+s.Workspace+"\n" || *r.ExitCode != 0 {
			t.Errorf("%s gave %+v", name, r)
		}
	}
	s.expect(s.sh("printf partial; exit 3"), failed, "partial\n[exit code 3]")
	s.expect(s.sh("kill -9 $$"), failed, "137", "SIGKILL")
	s.expect(s.sh("if then"), failed, "yntax error")
	s.expect(s.sh("{ echo braces; }"), ok, "braces")
}

func TestBadInputRunsNothing(t *testing.T) {
	s := newSession(t)
	for want, input := range map[string]args{
		"no terminal": {"command": "touch f; vi f"},
		"empty":       {"command": " \n"},
		"NUL":         {"command": "touch f\x00"},
		"in seconds":  {"command": "touch f", "timeout": 86400},
		"timeout":     {"command": "touch f", "timeout": -1},
		"command":     {"timeout": 1},
	} {
		s.expect(s.call("shell_execute", input), failed, want)
	}
	if s.Has("f") {
		t.Error("a command ran")
	}
}

func TestOtherAgentsArgumentsAreTaken(t *testing.T) {
	s := newSession(t)
	s.Put("sub/here", "")
	for want, input := range map[string]args{
		"a\nb\n":     {"command": []string{"bash", "-lc", "echo a; echo b"}, "justification": "why", "timeout_ms": 600000},
		"[a b][$x]":  {"command": []string{"printf", "[%s]", "a b", "$x"}, "timeout": 120000, "sandbox_permissions": "use_default"},
		"one line\n": {"cmd": []string{"echo one line"}, "shell": "/bin/bash", "yield_time_ms": 1000, "is_background": false},
		"here\n":     {"command": "ls", "dir_path": "sub", "description": "List"},
	} {
		if r := s.call("exec_command", input); r.Output != want {
			t.Errorf("%v gave %q, want %q", input, r.Output, want)
		}
	}
	s.expect(s.call("bash", args{"command": "sleep 600", "timeout_ms": 100}), failed, "Timed out after 0.1 s")
	s.expect(s.call("bash", args{"command": "Get-Item a", "shell": "pwsh"}), failed, "shell")
}

func TestWorkdirIsWhereACommandRunsAndIsJudged(t *testing.T) {
	s := newSession(t, func(site *kamajitest.Site) {
		site.Flags["profile"], site.Flags["deny"] = []string{"ask"}, []string{"read(-my dir/private)"}
		site.Flags["allow"] = []string{"shell(touch)", "shell(=rm here)"}
	})
	s.Put("-my dir/here", "")
	s.Put("-my dir/private", "")
	s.Put("top", "on top")
	in := func(workdir, command string) result {
		return s.call("bash", args{"command": command, "workdir": workdir})
	}
	s.expect(in("-my dir", "ls here; cat ../top"), ok, "here\non top")
	s.expect(in(s.Path("-my dir"), "true & wait; touch made"), ok)
	s.expect(in("-my dir", "true & cat private"), events.StatusDenied, "deny rule")
	s.expect(in("-my dir", "rm here"), events.StatusDenied, "shell(=cd ", " && rm here)")
	s.expect(in("..", "ls"), events.StatusDenied)
	s.expect(in("missing", "ls; touch ran"), failed, `"missing" is not a folder`)
	s.expect(in("top", "ls"), failed, "not a folder")
	if !s.Has("-my dir/made") || s.Has("ran") {
		t.Error("a command ran in the wrong folder")
	}
}

func TestAFailureBeforeAPipeIsNamed(t *testing.T) {
	s := newSession(t)
	r := s.sh("sh -c 'echo broken; exit 47' | tail -1; echo done")
	s.expect(r, ok, "broken\ndone\n[`sh -c 'echo broken; exit 47'` failed with exit code 47")
	if len(r.PipeFailures) != 1 || r.PipeFailures[0].ExitCode != 47 || *r.ExitCode != 0 {
		t.Errorf("got %+v", r)
	}
	s.expect(s.call("bash", args{"command": "sleep 600 | cat", "timeout": 0.1}), failed, "Timed out", "!before a pipe")
}

func TestAnyBytesBecomeBoundedText(t *testing.T) {
	s := newSession(t)
	if r := s.sh(`printf '\033['; sleep 0.05; printf '2Jred\033]0;title\007 \303'; ` +
		`sleep 0.05; printf '\251 \377\000\r\n'`); r.Output != "red é \uFFFD\n" {
		t.Errorf("got %q", r.Output)
	}
	s.Put("line", "first"+strings.Repeat("é", 10<<20)+"last")
	r := s.sh("cat line; exit 1")
	s.expect(r, failed, "first", "last\n[exit code 1]")
	if !utf8.ValidString(r.Output) || len(r.Output) > 20<<20 {
		t.Errorf("got %d bytes, valid: %v", len(r.Output), utf8.ValidString(r.Output))
	}
}

func TestATimeoutSaysWhatToDo(t *testing.T) {
	s := newSession(t)
	r := s.call("shell_execute", args{"command": "trap 'exit 0' TERM; sleep 600 & wait", "timeout": 0.2})
	s.expect(r, failed, "Timed out after 0.2 s", `"background": true`)
	if !r.facts.TimedOut || r.facts.Running {
		t.Errorf("got %s", r.Metadata)
	}
}

func TestGitHints(t *testing.T) {
	s := newSession(t)
	s.expect(s.sh(`git config --global user.name a && git config --global user.email a@example.com &&
		git config --global pull.rebase false &&
		git init -q --bare -b main origin && git clone -q origin one && cd one && git checkout -qb main &&
		echo 0 >f && git add f && git commit -qm 0 && git push -qu origin main &&
		git clone -q ../origin ../two && echo 1 >f && git commit -qam 1 && git push -q && cd ../two && echo 2 >f && git commit -qam 2`), ok)
	s.expect(s.sh("cd two && git push"), failed, "💡 HINT: Push was rejected", "!MERGE CONFLICTS")
	s.expect(s.sh("cd two && git pull"), failed, "🔧 MERGE CONFLICTS DETECTED!", "!HINT: Push")
	s.expect(s.sh("cd two && git commit -a"), failed, "no terminal for an editor")
	s.expect(s.sh("read -r password </dev/tty"), failed, "no terminal and no input")
	s.expect(s.sh("echo 'Automatic merge failed'"), ok, "!DETECTED")
}

const gate = "until [ -e go ]; do sleep 0.01; done"

func TestAJobIsReadWaitedForAndStopped(t *testing.T) {
	s := newSession(t)
	started := s.call("shell_execute", args{"command": gate + `; printf '\033[1mrea'; sleep 0.1; echo dy; sleep 600`, "background": true})
	id := started.facts.Job
	s.expect(started, ok, "is running", `shell_job {"id":"`+id)
	s.expect(s.call("shell_job", args{}), ok, id+"  running  until")
	s.Put("go", "")
	s.expect(s.call("shell_job", args{"id": id, "until": "ready", "wait": 600}), ok, "ready\n", "is running", "!\x1b")
	s.expect(s.call("shell_job", args{"id": id}), ok, "!ready")

	other := &session{Kamaji: s.Kamaji, id: s.NewSession()}
	s.expect(other.call("shell_job", args{"id": id, "stop": true}), failed, "no job", "outcome is unknown")
	s.expect(s.call("shell_job", args{"stop": true}), failed, "give the id", "running")
	s.expect(s.call("shell_job", args{"id": id, "stop": true}), ok, "was stopped")
	s.expect(s.call("shell_job", args{}), ok, id+"  ended")
}

func TestAJobsEndIsReported(t *testing.T) {
	s := newSession(t)
	id := s.call("shell_execute", args{"command": gate + "; echo bye; exit 4", "background": true}).facts.Job
	s.Put("go", "")
	s.expect(s.call("shell_job", args{"id": id, "wait": 600}), failed, "bye\n[exit code 4]", "has ended")

	r := s.call("shell_execute", args{"command": "sleep 600", "background": true, "timeout": 0.7})
	if r.facts.Running {
		r = s.call("shell_job", args{"id": r.facts.Job, "wait": 600})
	}
	s.expect(r, failed, "Timed out after 0.7 s")
}

func TestWhatACommandLeavesRunningBecomesAJob(t *testing.T) {
	s := newSession(t)
	loud := s.sh("(" + gate + "; echo later) & echo done")
	s.expect(loud, ok, "done\n", "left something running")
	quiet := s.sh("sleep 600 >/dev/null 2>&1 &")
	s.Put("go", "")
	s.expect(s.call("shell_job", args{"id": loud.facts.Job, "wait": 600}), ok, "later\n", "has ended")
	s.expect(s.call("shell_job", args{"id": quiet.facts.Job, "stop": true}), ok, "was stopped")
}

func TestAJobKeepsItsNewestOutputAndNoKey(t *testing.T) {
	const key = "sk-0123456789abcdefghij"
	s := newSession(t, func(site *kamajitest.Site) { site.Env["OPENAI_API_KEY"] = key })
	s.Put("flood", strings.Repeat("x", 3<<20)+"end "+key[:10])
	s.Put("rest", key[10:]+" over")
	id := s.call("shell_execute", args{
		"command": gate + "; cat flood; touch flooded; until [ -e more ]; do sleep 0.01; done; cat rest", "background": true,
	}).facts.Job
	s.Put("go", "")
	kamajitest.Eventually(t, "the flood", func() bool { return s.Has("flooded") })
	s.expect(s.call("shell_job", args{"id": id, "until": "end ", "wait": 600}), ok, "bytes were not kept", "xend ", "!sk-0")
	s.Put("more", "")
	s.expect(s.call("shell_job", args{"id": id, "wait": 600}), ok, "[masked:OPENAI_API_KEY] over")
}

func TestTooManyJobsAreRefused(t *testing.T) {
	s := newSession(t)
	for range 32 {
		s.sh("sleep 600 >/dev/null 2>&1 &")
	}
	s.expect(s.call("shell_execute", args{"command": "sleep 600", "background": true}), failed, "32 jobs are running")
}

func TestTheSandboxExplainsItself(t *testing.T) {
	if !sandbox.Probe().Available {
		t.Skip("no sandbox here: " + sandbox.Probe().Reason)
	}
	s := newSession(t, func(site *kamajitest.Site) { site.Flags["profile"] = []string{"dev"} })
	if r := s.sh("touch inside"); r.Status != ok || !r.facts.Sandboxed || r.Output != "" {
		t.Errorf("got %+v", r)
	}
	s.Put("out.sh", fmt.Sprintf("touch %q\necho went on\n", s.Env["HOME"]+"/f"))
	s.expect(s.sh("sh out.sh"), ok, "[Sandbox:", `"unsandboxed": true`)
	s.Put("config.sh", "echo {} >.mcp.json")
	s.expect(s.sh("sh config.sh"), failed, "[Sandbox:", ".mcp.json")
	s.expect(s.call("shell_execute", args{"command": "sh out.sh", "unsandboxed": true}), events.StatusDenied)
	if s.Has(s.Env["HOME"]+"/f") || s.Has(".mcp.json") {
		t.Error("a command got past the sandbox")
	}
}

func TestAMaskIsNotWrittenBackByACommand(t *testing.T) {
	const key = "sk-test-0123456789abcdefghij"
	s := newSession(t, func(site *kamajitest.Site) { site.Env["OPENAI_API_KEY"] = key })
	s.Put("conf", key+"\n")
	s.expect(s.sh("cat >conf <<'END'\n"+s.sh("cat conf").Output+"END"), events.StatusError, "stands in for a secret")
	if got := s.Get("conf"); got != key+"\n" {
		t.Errorf("the file holds %q", got)
	}
}
