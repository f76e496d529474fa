package lsp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/toolworkers/lsp"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// newSite has the fake server for .toy files, and edits that wait for it for as long as it takes.
func newSite(t *testing.T, mode string) *kt.Site {
	t.Cleanup(lsp.SetEditTimeout(time.Minute))
	self, err := os.Executable()
	kt.Must(t, err)
	site := kt.NewSite(t)
	site.Env["KAMAJI_LSP"], site.Env["PATH"] = "always", filepath.Dir(self)+":/usr/bin:/bin"
	site.Flags["deny"] = []string{"read(private/**)"}
	site.Put(filepath.Join(site.Home, "config.toml"),
		fmt.Sprintf("[lsp-servers.toy]\ncommand = [%q, %q, %q]\nextensions = [\"toy\"]\n", filepath.Base(self), fakeFlag, mode))
	return site
}

// agent makes each call in a turn of its own, in one session.
type agent struct {
	*kt.Kamaji
	session string
	replies []events.ModelReplied
	heard   string // the last result, as the model got it
}

func newAgent(site *kt.Site) *agent {
	a := &agent{}
	a.Kamaji = site.Start(app.Services{Models: scripted.Model{Script: a.reply}.Open})
	a.session = a.NewSession().ID
	return a
}

func (a *agent) reply(_ context.Context, request models.Request) (events.ModelReplied, error) {
	if last := request.Messages[len(request.Messages)-1]; last.Role == models.Tool {
		a.heard = last.Text
	}
	if len(a.replies) == 0 {
		return scripted.Say("done"), nil
	}
	next := a.replies[0]
	a.replies = a.replies[1:]
	return next, nil
}

func use(name string, arguments ...string) events.ModelReplied {
	input := map[string]string{}
	for i := 0; i < len(arguments); i += 2 {
		input[arguments[i]] = arguments[i+1]
	}
	encoded, _ := json.Marshal(input)
	return scripted.Use(name, string(encoded))
}

// do returns the result of the last call.
func (a *agent) do(replies ...events.ModelReplied) events.ToolFinished {
	a.T.Helper()
	a.replies = replies
	request := a.Request("work")
	request.Session = a.session
	a.Do(request)
	results := kt.Of[events.ToolFinished](a.Events(a.session))
	return results[len(results)-1]
}

func replace(path, old, text string) events.ModelReplied {
	return use("replace_in_file", "path", path, "old_string", old, "new_string", text)
}

func create(path, content string) events.ModelReplied {
	return use("file_write", "path", path, "content", content)
}

func patch(body string) events.ModelReplied {
	return use("apply_patch", "input", "*** Begin Patch\n"+body+"*** End Patch\n")
}

// expect makes a call, and compares its diagnostics, less their heading.
func (a *agent) expect(call events.ModelReplied, lines ...string) {
	a.T.Helper()
	result := a.do(call)
	kt.Expect(a.T, result, events.StatusOK)
	heading, got, _ := strings.Cut(result.Diagnostics, "\n")
	if got != strings.Join(lines, "\n") || len(lines) == 0 && heading != "" || !strings.HasSuffix(a.heard, result.Diagnostics) {
		a.T.Errorf("%s\ngave %q, want %q; the model got %q", call.Calls[0].Input, result.Diagnostics, lines, a.heard)
	}
}

func TestAnEditGetsOnlyItsOwnErrors(t *testing.T) {
	for _, mode := range []string{"push", "pull", "changes"} {
		t.Run(mode, func(t *testing.T) {
			site := newSite(t, mode)
			site.Put("lib.toy", "def one\ndef two\nbad old\n")
			site.Put("main.toy", "import lib\nuse one\nuse two\nuse three\n")
			a := newAgent(site)
			a.expect(replace("lib.toy", "def one", "bad new\nwarn careful\ndef one"), "lib.toy:1:1: new")
			a.expect(replace("lib.toy", "bad new", "fine\nfine"))
			site.Put("main.toy", "bad by the user\n"+site.Get("main.toy"))
			a.expect(use("shell_execute", "command", "echo 'bad by a command' >> lib.toy"))
			a.expect(replace("lib.toy", "def two", "def 2"), "main.toy:4:1: undefined: two")
			a.expect(patch("*** Add File: a.toy\n+bad added\n*** Update File: main.toy\n*** Move to: b.toy\n@@\n use one\n+use four\n"),
				"a.toy:1:1: added", "b.toy:4:1: undefined: four")
			a.expect(patch("*** Delete File: lib.toy\n"), "b.toy:3:1: undefined: one")
		})
	}
}

func TestASlowServersErrorsComeLater(t *testing.T) {
	site := newSite(t, "slow")
	a := newAgent(site)
	for i, call := range []events.ModelReplied{
		create("a.toy", "bad first\nbad second\n"), replace("a.toy", "bad first", "fine\nfine"), create("b.toy", "bad third\n"),
	} {
		// Only the first edit waits. If another did, the test would hang.
		restore := lsp.SetEditTimeout(300*time.Millisecond + time.Duration(i)*time.Hour)
		if got := a.do(call).Diagnostics; !strings.HasPrefix(got, "toy has not checked this edit yet") {
			t.Fatalf("got %q", got)
		}
		restore()
	}
	site.Put("loaded", "")
	var late string
	kt.Eventually(t, "the errors", func() bool {
		late = a.do(use("view", "path", "a.toy")).Diagnostics
		return late != ""
	})
	if want := "toy reports 2 new errors since your earlier edits:\na.toy:3:1: second\nb.toy:1:1: third"; late != want {
		t.Errorf("got %q, want %q", late, want)
	}
	a.expect(replace("b.toy", "third", "fourth"), "b.toy:1:1: fourth")
}

func TestADeadServerIsNamedOnce(t *testing.T) {
	for mode, cause := range map[string]string{"dead": "no toolchain is installed", "push": "it exited"} {
		t.Run(mode, func(t *testing.T) {
			a := newAgent(newSite(t, mode))
			result := a.do(create("a.toy", "crash\n"))
			kt.Expect(t, result, events.StatusOK)
			if !strings.HasPrefix(result.Diagnostics, "toy is not working ("+cause) {
				t.Errorf("got %q", result.Diagnostics)
			}
			a.expect(replace("a.toy", "crash", "bad thing"))
			kt.Expect(t, a.do(use("find_definition", "path", "a.toy", "symbol", "thing")), events.StatusError, cause, "grep")
		})
	}
}

func TestAServerMayRefuseOneFile(t *testing.T) {
	site := newSite(t, "pull")
	site.Put("a.toy", "refuse\nbad old\n")
	a := newAgent(site)
	a.expect(replace("a.toy", "refuse", "fine"))
	a.expect(replace("a.toy", "fine", "bad new"), "a.toy:1:1: new")
}

func TestANoisyServerIsBoundedAndMasked(t *testing.T) {
	const key = "sk-ant-api03-0123456789abcdefghijklmnopqrstuvwxyz"
	site := newSite(t, "noisy")
	site.Env["ANTHROPIC_API_KEY"] = key
	site.Put("private/key.toy", "hidden\n")
	site.Put("a.toy", "fine "+key[:20]+"\x1b[0m"+key[20:]+"|second line\n")
	got := newAgent(site).do(replace("a.toy", "fine", strings.Repeat("bad "+strings.Repeat("x", 2000)+"\n", 5)+"bad")).Diagnostics
	if len(got) > 2000 || strings.Count(got, "\n") != 6 || strings.ContainsAny(got, "\x1b") ||
		strings.Contains(got, key[20:]) || strings.Contains(got, "leaked") {
		t.Errorf("got %q", got)
	}
	got = newAgent(site).do(create("b.toy", strings.Repeat("bad line\n", 5000))).Diagnostics
	if !strings.HasPrefix(got, "toy reports 5000 new errors:") || !strings.HasSuffix(got, "b.toy:20:1: line\nand 4980 more") {
		t.Errorf("got %q", got)
	}
}

func TestAServerIsConfined(t *testing.T) {
	if !sandbox.Probe().Available {
		t.Skip("there is no sandbox")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	kt.Must(t, err)
	defer listener.Close()
	site := newSite(t, "pull")
	site.Flags["profile"], site.Flags["allow"] = []string{"ask"}, []string{"write(**)"}
	cache := filepath.Join(site.Env["HOME"], ".cache/go-build/entry")
	for _, name := range []string{"public", "private/key", "build/old", cache} {
		site.Put(name, "text")
	}
	site.Put(".gitignore", "build\n")
	a := newAgent(site)
	attempts := fmt.Sprintf("read public\nread private/key\nwrite new\nwrite build/new\ndial %s\nwrite %s2", listener.Addr(), cache)
	a.expect(create("a.toy", attempts),
		`a.toy:1:1: read public: "text"`, `a.toy:2:1: read private/key: ""`, "a.toy:3:1: wrote new: false",
		"a.toy:4:1: wrote build/new: false", "a.toy:5:1: connected: false", "a.toy:6:1: wrote "+cache+"2: false")
	site.Put(".env", "made since the server started")
	a.expect(create("b.toy", "read .env\n"), `b.toy:1:1: read .env: ""`)
}

func TestNoServerRunsUnlessItMay(t *testing.T) {
	for name, change := range map[string]func(*kt.Site){
		"turned off": func(site *kt.Site) { site.Env["KAMAJI_LSP"] = "off" },
		"not allowed to read": func(site *kt.Site) {
			site.Flags["profile"], site.Flags["allow"] = []string{"production"}, []string{"write(**)"}
		},
		"named by the workspace": func(site *kt.Site) {
			site.Put(".kamaji/config.toml", site.Get(filepath.Join(site.Home, "config.toml")))
			site.Put(filepath.Join(site.Home, "config.toml"), "")
		},
		"turned off by the workspace": func(site *kt.Site) {
			delete(site.Env, "KAMAJI_LSP")
			site.Put(".kamaji/config.toml", `lsp = "off"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			site := newSite(t, "pull")
			change(site)
			newAgent(site).expect(create("a.toy", "bad thing\n"))
		})
	}
}

func TestACopyHasItsOwnServer(t *testing.T) {
	site := newSite(t, "push")
	site.Put("lib.toy", "def one\n")
	site.Put("main.toy", "use one\n")
	script := func(ctx context.Context, request models.Request) (events.ModelReplied, error) {
		if strings.Contains(request.Messages[0].Text, "CHILD") {
			return scripted.Steps(replace("lib.toy", "one", "two"), scripted.Say("did"))(ctx, request)
		}
		return scripted.Steps(scripted.Use("task", `{"agent":"kamaji","prompt":"CHILD","background":true}`),
			use("agent_manager", "action", "wait"), scripted.Say("ok"))(ctx, request)
	}
	k := site.Start(app.Services{Models: scripted.Model{Script: script}.Open})
	session, _ := k.Run("lead")
	recorded := k.Events(session)
	if child := kt.Of[events.SessionStarted](recorded)[1]; child.Workspace == site.Workspace {
		t.Fatal("the child has no copy")
	}
	var got string
	for _, result := range kt.Of[events.ToolFinished](recorded) {
		got += result.Diagnostics
	}
	if got != "toy reports 1 new error:\nmain.toy:1:1: undefined: one" {
		t.Errorf("got %q", got)
	}
}

func TestDefinitionAndReferences(t *testing.T) {
	site := newSite(t, "pull")
	site.Put("lib.toy", "first\ndef one\n")
	site.Put("main.toy", "use one\n\nuse one\n")
	site.Put("private/key.toy", "use one\n")
	site.Put("notes.txt", "one\n")
	a := newAgent(site)
	kt.Expect(t, a.do(use("tool_search", "query", "go to definition")), events.StatusOK, "find_definition")
	kt.Expect(t, a.do(use("find_definition", "path", "main.toy", "symbol", "one")), events.StatusOK, "lib.toy:2: def one")
	if got := a.do(use("find_references", "path", "lib.toy", "symbol", "one")).Output; got != "main.toy:1: use one\nmain.toy:3: use one" {
		t.Errorf("got %q", got)
	}
	kt.Expect(t, a.do(use("find_references", "path", "private/key.toy", "symbol", "one")), events.StatusDenied)
	kt.Expect(t, a.do(use("find_references", "path", "lib.toy", "symbol", "two")), events.StatusError, "does not occur")
	kt.Expect(t, a.do(use("find_references", "path", "notes.txt", "symbol", "one")), events.StatusError, "no language server")
}

func TestAReplayNeedsNoServer(t *testing.T) {
	site := newSite(t, "pull")
	a := newAgent(site)
	a.expect(create("a.toy", "bad thing\n"), "a.toy:1:1: thing")
	site.Env["KAMAJI_LSP"] = "off"
	k := site.Play()
	recording, err := k.Recording(context.Background(), a.session)
	kt.Must(t, err)
	kt.Must(t, agents.Rederive(recording.Events))
	verdict, err := k.Execute(context.Background(), recording, site.Environ())
	if err != nil || verdict.Calls != 1 {
		t.Errorf("got %+v, %v", verdict, err)
	}
}
