package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcptest"
)

const (
	ok      = events.StatusOK
	failed  = events.StatusError
	denied  = events.StatusDenied
	unknown = events.StatusUnknown
)

type entries = map[string]mcpconfig.Entry

func siteWith(t *testing.T, servers entries) *kt.Site {
	site := kt.NewSite(t)
	mcptest.Configure(t, site.Home, servers)
	return site
}

// startWith starts Kamaji with one server, named s.
func startWith(t *testing.T, entry mcpconfig.Entry) *kt.Kamaji {
	return siteWith(t, entries{"s": entry}).Start(app.Services{})
}

func expectShout(k *kt.Kamaji) {
	k.T.Helper()
	kt.Expect(k.T, k.Tool("mcp__s__shout", `{"text":"hi"}`), ok, "HI")
}

func expectStarts(t *testing.T, entry mcpconfig.Entry, want int) {
	t.Helper()
	if got := len(mcptest.Starts(entry)); got != want {
		t.Errorf("the server was started %d times, want %d", got, want)
	}
}

func listed(k *kt.Kamaji) protocol.Servers {
	servers, err := protocol.ListServers.Call(context.Background(), k.Bus, struct{}{})
	kt.Must(k.T, err)
	return servers
}

// search asks again while a server is starting, which on a loaded machine takes long.
func search(k *kt.Kamaji, query string) (result events.ToolFinished) {
	kt.Eventually(k.T, "the servers", func() bool {
		result = k.Tool("tool_search", query)
		return !strings.Contains(result.Output, "not answered yet")
	})
	return result
}

func results(k *kt.Kamaji) []events.ToolFinished {
	session, _ := k.Run("go")
	return kt.Of[events.ToolFinished](k.Events(session))
}

func TestNothingStartsUntilAnAllowedCallOrASearchNeedsIt(t *testing.T) {
	t.Parallel()
	entry := mcptest.Entry(t)
	site := siteWith(t, entries{"s": entry})
	for _, flags := range []map[string][]string{{"profile": {"read-only"}}, {"profile": {"unrestricted"}, "deny": {"tool(mcp__s__*)"}}} {
		site.Flags = flags
		k := site.Play(scripted.Use("tool_search", `{"query":"shout"}`), scripted.Use("mcp__s__shout", `{"text":"hi"}`))
		kt.Expect(t, results(k)[1], denied)
	}
	site.Flags = map[string][]string{"profile": {"dev"}}
	k := site.Play(scripted.Use("tool_search", `{"query":"git_diff"}`),
		scripted.Use("tool_run", `{"name":"mcp__s__shout","input":{"text":"hi"}}`))
	kt.Expect(t, results(k)[1], denied) // though the server says that it only reads
	_, err := protocol.ListTools.Call(t.Context(), k.Bus, protocol.ToolQuery{})
	kt.Must(t, err)
	if row := listed(k).List[0]; row.State != protocol.ServerStopped || row.Tools != nil || row.String() != "" {
		t.Errorf("it is listed as %+v", row)
	}
	expectStarts(t, entry, 0)
}

func TestASearchFindsToolsAndLaterOnesNeedNoServer(t *testing.T) {
	t.Parallel()
	entry := mcptest.Entry(t, mcptest.Many)
	site := siteWith(t, entries{"s": entry})
	for range 2 {
		k := site.Start(app.Services{})
		kt.Expect(t, search(k, "extra199"), ok, "mcp__s__extra199: Does extra199")
		k.Close()
	}
	expectStarts(t, entry, 1)
	entry.Env = map[string]string{"A": "b"}
	mcptest.Configure(t, site.Home, entries{"s": entry})
	kt.Expect(t, search(site.Start(app.Services{}), "shout"), ok, `"required":["text"]`)
	expectStarts(t, entry, 2)
}

func TestARequestHoldsOnlyTheToolsThatAPersonaNames(t *testing.T) {
	t.Parallel()
	wanted, other := mcptest.Entry(t, mcptest.Many), mcptest.Entry(t)
	site := siteWith(t, entries{"s": wanted, "other": other})
	site.Put(filepath.Join(site.Home, "agents", "loud.md"), "---\ndescription: Shouts.\ntools: [mcp__s__shout]\n---\nShout.\n")
	k := site.Play(scripted.Say("done"))
	kt.Eventually(t, "the named tool", func() bool {
		named, _ := protocol.ListTools.Call(t.Context(), k.Bus, protocol.ToolQuery{Names: []string{"mcp__s__shout"}})
		return len(named) == 1
	})
	for _, c := range []struct{ prompt, want string }{{"@loud go", "mcp__s__shout"}, {"go", ""}} {
		session, _ := k.Run(c.prompt)
		got := ""
		for _, schema := range kt.Of[events.ContextSet](k.Events(session))[0].Tools {
			if strings.HasPrefix(schema.Name, "mcp__") {
				got += schema.Name
			}
		}
		if got != c.want {
			t.Errorf("%q was shown %q", c.prompt, got)
		}
	}
	expectStarts(t, other, 0)
}

func TestAServerThatNeverAnswersHoldsUpNothingElse(t *testing.T) {
	t.Parallel()
	mute, brief := mcptest.Entry(t, mcptest.Silent), mcptest.Entry(t, mcptest.Silent)
	mute.StartupSeconds, brief.StartupSeconds = 3600, 0.2
	k := siteWith(t, entries{"s": mcptest.Entry(t), "mute": mute, "brief": brief}).Start(app.Services{})
	expectShout(k)
	kt.Expect(t, k.Tool("mcp__brief__shout", "{}"), failed, "did not answer within 200ms", "startupSeconds")
	kt.Expect(t, k.Tool("tool_search", "shout"), ok, "mute has not answered yet", "mcp__s__shout:")
	k.Close()
	if mcptest.Alive(mute) || mcptest.Alive(brief) {
		t.Error("a server outlived Kamaji")
	}
}

func TestWhatAToolReturns(t *testing.T) {
	t.Parallel()
	k := startWith(t, mcptest.Entry(t))
	for _, c := range []struct {
		tool, input string
		status      events.Status
		want        string
	}{
		{"shout", `{"text":{}}`, failed, `Send {"text": "..."}`}, // before the server has listed its tools
		{"shout", `{}`, failed, "text"},
		{"shuot", `{}`, failed, "the nearest is mcp__s__shout"},
		{"echo", `{"count":12345678901234567891}`, ok, `{"count":12345678901234567891}`},
		{"echo", `{"count":"3","more":"7"}`, ok, `{"count":3,"more":"7"}`},
		{"echo", ``, ok, `echo got {}`},
		{"fail", `{}`, failed, "no such kettle"},
		{"refuse", `{}`, failed, "error -32601: not here"},
		{"structured", `{}`, ok, `{"cups":2}`},
		{"list_resources", `{}`, ok, "note://first | First note"},
		{"read_resource", `{"uri":"note://first"}`, ok, "the text of note://first"},
	} {
		kt.Expect(t, k.Tool("mcp__s__"+c.tool, c.input), c.status, c.want)
	}
	picture := k.Tool("mcp__s__picture", "{}")
	kt.Expect(t, picture, ok, "10 bytes of image/png, which cannot be shown", "[Resource note://first")
	if len(picture.Images) != 1 || picture.Images[0].MediaType != "image/png" {
		t.Errorf("the images are %+v", picture.Images)
	}
	if row := listed(k).List[0]; row.Requests != 9 || row.Failures != 2 || row.BusyMS <= 0 ||
		row.MemoryBytes < 1<<20 || row.UptimeMS <= 0 || row.Version != "1.2.3" {
		t.Errorf("it is measured as %+v", row)
	}
}

func TestAwkwardNamesAndSchemasAffectOnlyTheirOwnTools(t *testing.T) {
	t.Parallel()
	site := siteWith(t, entries{"my.odd server": mcptest.Entry(t, mcptest.Odd)})
	k := site.Start(app.Services{})
	_, err := protocol.CheckServer.Call(t.Context(), k.Bus, "my.odd server")
	kt.Must(t, err)
	tools, err := protocol.ListTools.Call(t.Context(), k.Bus, protocol.ToolQuery{})
	kt.Must(t, err)
	tools = slices.DeleteFunc(tools, func(info protocol.ToolInfo) bool { return info.Family != "mcp__my_odd_server" })
	names := map[string]bool{}
	for _, info := range tools {
		var schema struct {
			Type  string
			AnyOf []any
		}
		kt.Must(t, json.Unmarshal(info.Schema, &schema))
		names[info.Name] = true
		if !regexp.MustCompile(`^[\w-]{1,64}$`).MatchString(info.Name) || schema.Type != "object" || schema.AnyOf != nil {
			t.Errorf("a provider would refuse %s: %s", info.Name, info.Schema)
		}
	}
	if want := mcptest.Tools + 8 + 2; len(names) != want || len(tools) != want {
		t.Errorf("want %d names, got %v", want, names)
	}
	const prefix = "mcp__my_odd_server__"
	kt.Expect(t, k.Tool(prefix+"files_read", "{}"), ok, "files_read got")
	kt.Expect(t, k.Tool(mcpconfig.ToolName("my.odd server", "files.read", true), "{}"), ok, "files.read got")
	kt.Expect(t, k.Tool(prefix+"café", "{}"), failed, "did you mean "+prefix+"caf_")
	kt.Expect(t, k.Tool(prefix+"caf_", "{}"), ok, "café got")
	kt.Expect(t, k.Tool(prefix+"read_resource", "{}"), ok, "read_resource got")
	kt.Expect(t, k.Tool(prefix+"circle", `{"a":1}`), ok)
	kt.Expect(t, k.Tool(prefix+"either", `{"b":"x"}`), ok)
	kt.Expect(t, k.Tool(prefix+"either", `{}`), failed, "invalid input")
	kt.Expect(t, k.Tool(prefix+"stringy", `{}`), failed, `must have the type "object"`)
}

func TestAToolThatAServerAddsCanBeCalled(t *testing.T) {
	t.Parallel()
	k := startWith(t, mcptest.Entry(t))
	kt.Expect(t, k.Tool("mcp__s__grown", "{}"), failed, "has no tool")
	kt.Expect(t, k.Tool("mcp__s__grow", "{}"), ok)
	kt.Eventually(t, "the new tool", func() bool { return k.Tool("mcp__s__grown", "{}").Status == ok })
}

func TestAServerGetsOnlyItsOwnEnvironmentAndItsSecretsStayOutOfTheLedger(t *testing.T) {
	t.Parallel()
	const secret = `tea-"secret"-0123456789`
	entry, broken := mcptest.Entry(t), mcptest.Entry(t, mcptest.Broken)
	entry.Env = map[string]string{"TOKEN": "${TEA_TOKEN}", "FOLDER": "/var/lib/teapot/cups", "MODE": "${MODE:-strong}"}
	entry.Args, broken.Env = append(entry.Args, "--api-key", "literal-0123456789"), entry.Env
	site := siteWith(t, entries{"s": entry, "broken": broken})
	site.Env["TEA_TOKEN"], site.Env["UNRELATED"] = secret, "x"
	k := site.Start(app.Services{})
	env := k.Tool("mcp__s__env", "{}")
	kt.Expect(t, env, ok, "TOKEN=[masked:TEA_TOKEN]", "FOLDER=/var/lib/teapot/cups", "MODE=strong", "HOME="+site.Env["HOME"])
	kt.Lacks(t, env, "UNRELATED", "KAMAJI_HOME")
	kt.Expect(t, k.Tool("mcp__s__args", "{}"), ok, "[masked:api-key]")
	kt.Expect(t, k.Tool("mcp__broken__env", "{}"), failed, "exited with status 3", "cannot sign in with [masked:TEA_TOKEN]")
	recorded, err := k.Ledger.Events(t.Context(), ledger.All())
	kt.Must(t, err)
	if all := fmt.Sprintf("%+v %+v", recorded, listed(k)); strings.Contains(all, "0123456789") {
		t.Errorf("a secret is in %s", all)
	}
}

func TestACallKeepsItsOrderWithEditsAndItsChangesAreRecorded(t *testing.T) {
	t.Parallel()
	site := siteWith(t, entries{"s": mcptest.Entry(t)})
	got := results(site.Play(scripted.Use("mcp__s__write", `{"path":"made","text":"by the server"}`, "view", `{"file_path":"made"}`)))
	kt.Expect(t, got[1], ok, "by the server")
	if recorded := fmt.Sprintf("%+v", got[0].FileHistory); !strings.Contains(recorded, "made") {
		t.Errorf("undo would not know of the file: %s", recorded)
	}
}

func TestAQuestionShowsTheWholeInput(t *testing.T) {
	t.Parallel()
	k := startWith(t, mcptest.Entry(t))
	long := strings.Repeat("tea ", 200) + "and arsenic"
	call, err := client.CallByHand("mcp__s__shout", `{"text":"`+long+`"}`)
	kt.Must(t, err)
	planned, err := protocol.PlanCall.Call(t.Context(), k.Bus, protocol.Job{Call: call, OutputLimit: 4096})
	kt.Must(t, err)
	if !strings.Contains(planned.Diff, long) || !planned.Effects.External {
		t.Errorf("the plan is %+v", planned)
	}
}

func TestServersAndToolsThatAreTurnedOff(t *testing.T) {
	t.Parallel()
	off, family := mcptest.Entry(t), mcptest.Entry(t)
	off.Disabled = true
	site := siteWith(t, entries{"s": mcptest.Entry(t), "off": off, "family": family})
	site.Put(filepath.Join(site.Home, "config.toml"), `disabled-tools = ["mcp__family", "mcp__s__echo", "mcp__gone"]`)
	k := site.Start(app.Services{})
	expectShout(k)
	kt.Expect(t, k.Tool("mcp__off__echo", "{}"), failed, "no tool")
	kt.Expect(t, k.Tool("mcp__family__echo", "{}"), failed, "disabled-tools")
	kt.Expect(t, k.Tool("mcp__s__echo", "{}"), failed, "disabled-tools")
	kt.Lacks(t, k.Tool("tool_search", ""), "mcp__family", "mcp__off", "mcp__s__echo")
	expectStarts(t, off, 0)
	expectStarts(t, family, 0)
}

func TestAWorkspacesServerRunsOnlyWhileItsFileIsTrusted(t *testing.T) {
	t.Parallel()
	entry := mcptest.Entry(t)
	site := siteWith(t, entries{"s": entry})
	kt.Must(t, os.Rename(filepath.Join(site.Home, "mcp.json"), site.Path(".mcp.json")))
	k := site.Start(app.Services{})
	kt.Expect(t, k.Tool("mcp__s__echo", "{}"), failed, "no tool")
	if _, err := protocol.CheckServer.Call(t.Context(), k.Bus, "s"); err == nil || !strings.Contains(err.Error(), "kamaji trust") {
		t.Errorf("checking it gave %v", err)
	}
	expectStarts(t, entry, 0)
	kt.Must(t, k.Config.Trust().Accept(k.Config.OwnFiles()))
	expectShout(k)
	site.Put(".mcp.json", site.Get(".mcp.json")+"\n")
	kt.Expect(t, k.Tool("mcp__s__echo", "{}"), failed, "no tool")
	kt.Eventually(t, "the server to end", func() bool { return !mcptest.Alive(entry) })
}

func TestACallToASkippedServerSaysWhy(t *testing.T) {
	t.Parallel()
	k := siteWith(t,
		entries{"s": mcptest.Entry(t), "needy": {Command: "x", Env: map[string]string{"A": "${MISSING}"}}}).Start(app.Services{})
	kt.Expect(t, k.Tool("mcp__needy__x", "{}"), failed, "mcp.json:1", "MISSING")
	expectShout(k)
}
