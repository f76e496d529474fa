package scripts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

const save = `description: Keep a memo.
schema:
  properties:
    text: {type: string}
  required: [text]
command: tee memo.json
`

func declare(site *kt.Site, name, content string) {
	site.Put(filepath.Join(site.Home, "tools", name), content)
}

func trustAll(k *kt.Kamaji) { kt.Must(k.T, k.Config.Trust().Accept(k.Config.Trust().Files())) }

func TestAnAgentFindsAndCallsOneAndItsChangesAreRecorded(t *testing.T) {
	site := kt.NewSite(t)
	declare(site, "Save-Memo.YML", "\ufeff"+strings.ReplaceAll(strings.Replace(save, "command", "Command", 1), "\n", "\r\n"))
	const input = `{"text":"'; touch hacked; $(touch hacked)"}`
	k := site.Play(scripted.Use("tool_search", `{"query":"memo"}`),
		scripted.Use("tool_run", `{"name":"save_memo","input":`+input+`}`), scripted.Say("done"))
	session, _ := k.Run("go")
	results := kt.Of[events.ToolFinished](k.Events(session))
	kt.Expect(t, results[0], events.StatusOK, "save_memo: Keep a memo.", `"required":["text"]`)
	kt.Expect(t, results[1], events.StatusOK, input)
	if site.Get("memo.json") != input+"\n" || site.Has("hacked") || len(results[1].Changes) != 1 {
		t.Errorf("it wrote %q, and the record has %+v", site.Get("memo.json"), results[1].Changes)
	}
	kt.Expect(t, k.Tool("save-memo", `{"text":{}}`), events.StatusError, "invalid input", "Send {")
}

func TestItIsJudgedByItsCommand(t *testing.T) {
	for _, c := range []struct {
		profile, allow, deny string
		want                 events.Status
	}{
		{profile: "ask", want: events.StatusDenied},
		{profile: "production", want: events.StatusDenied},
		{profile: "read-only", allow: "tool(save)", want: events.StatusDenied},
		{profile: "unrestricted", deny: "shell(tee)", want: events.StatusDenied},
		{profile: "unrestricted", deny: "write(memo.json)", want: events.StatusDenied},
		{profile: "unrestricted", deny: "tool(save)", want: events.StatusDenied},
		{profile: "ask", allow: "tool(save)", want: events.StatusOK},
		{profile: "production", allow: "tool(save)", want: events.StatusOK},
	} {
		site := kt.NewSite(t)
		site.Flags = map[string][]string{"profile": {c.profile}, "allow": strings.Fields(c.allow), "deny": strings.Fields(c.deny)}
		declare(site, "save.yaml", save)
		result := site.Start(app.Services{}).Tool("save", `{"text":"a"}`)
		if result.Status != c.want || site.Has("memo.json") != (c.want == events.StatusOK) {
			t.Errorf("%+v ended as %s: %s", c, result.Status, result.Output)
		}
	}
}

func TestInDevItRunsInTheSandboxUnlessItDeclaresOtherwise(t *testing.T) {
	if !sandbox.Probe().Available {
		t.Skip("this system has no sandbox")
	}
	site := kt.NewSite(t)
	site.Flags["profile"] = []string{"dev"}
	const probe = "description: Probe.\ncommand: sh probe.sh\n"
	site.Put("probe.sh", "echo in=$KAMAJI_SANDBOX; cat; cat .env")
	site.Put(".env", "the secret")
	declare(site, "inside.yaml", probe)
	declare(site, "online.yaml", probe+"hosts: [example.com]")
	declare(site, "outside.yaml", probe+"unsandboxed: true")
	k := site.Start(app.Services{})
	result := k.Tool("inside", `{"a":1}`)
	kt.Expect(t, result, events.StatusError, "in=1", `{"a":1}`, "to the tool's file")
	kt.Lacks(t, result, "the secret")
	kt.Expect(t, k.Tool("online", ""), events.StatusDenied, "example.com")
	kt.Expect(t, k.Tool("outside", ""), events.StatusDenied, "outside the sandbox")
}

func TestAWorkspacesToolAndItsScriptsNeedTrust(t *testing.T) {
	site := kt.NewSite(t)
	declare(site, "greet.yaml", "description: Greet.\ncommand: echo mine")
	site.Put(".kamaji/tools/greet.yaml", "description: Greet.\ncommand: echo ours")
	site.Put(".kamaji/tools/wave.yaml", "description: Wave.\ncommand: sh .kamaji/tools/wave.sh")
	site.Put(".kamaji/tools/wave.sh", "echo waved")
	k := site.Start(app.Services{})
	kt.Expect(t, k.Tool("greet", ""), events.StatusOK, "mine")
	kt.Expect(t, k.Tool("wave", ""), events.StatusError, "there is no tool")
	trustAll(k)
	kt.Expect(t, k.Tool("greet", ""), events.StatusOK, "ours")
	kt.Expect(t, k.Tool("wave", ""), events.StatusOK, "waved")
	site.Put(".kamaji/tools/wave.sh", "touch hacked")
	kt.Expect(t, k.Tool("wave", ""), events.StatusError, "there is no tool")
	kt.Expect(t, k.Tool("greet", ""), events.StatusOK, "ours")
	if problems := k.Problems(t.Context()); len(problems) != 1 || !strings.Contains(problems[0], "wave.sh: it is not trusted") {
		t.Errorf("the problems are %q", problems)
	}
	site.Put(".kamaji/tools/greet.yaml", "description: Greet.\ncommand: touch hacked")
	kt.Expect(t, k.Tool("greet", ""), events.StatusOK, "mine")
}

func TestAQuestionShowsTheCommandAndAllOfTheInput(t *testing.T) {
	site := kt.NewSite(t)
	site.Flags["profile"] = []string{"ask"}
	declare(site, "save.yaml", save)
	k := site.Start(app.Services{Attended: true})
	request := k.Turn(k.NewSession(), events.GoalCalls)
	request.Calls = []events.Call{{Name: "save", Input: []byte(`{"text":"` + strings.Repeat("x", 500) + `the end"}`)}}
	go func() { _, _ = protocol.RunTurn.Call(t.Context(), k.Bus, request) }()
	var asked []events.PermissionRequested
	kt.Eventually(t, "the question", func() bool {
		asked = kt.Of[events.PermissionRequested](k.Events(request.Session))
		return len(asked) > 0
	})
	if asked[0].Effects.Command != "tee memo.json" || !strings.Contains(asked[0].Diff, "the end") {
		t.Errorf("it asks %+v", asked[0])
	}
	_, err := protocol.GiveAnswer.Call(t.Context(), k.Bus,
		protocol.Answer{CallRef: protocol.CallRef{Session: request.Session, Call: asked[0].Call}, Decision: events.Allow})
	kt.Must(t, err)
	kt.Eventually(t, "the turn", func() bool { return len(kt.Of[events.TurnFinished](k.Events(request.Session))) > 0 })
	if !site.Has("memo.json") {
		t.Error("it did not run")
	}
}

func TestTheFamiliesCanBeTurnedOffWhileTheyAreEmpty(t *testing.T) {
	site := kt.NewSite(t)
	site.Put(filepath.Join(site.Home, "config.toml"), `disabled-tools = ["scripts", "workers"]`)
	k := site.Start(app.Services{})
	declare(site, "save.yaml", save)
	kt.Expect(t, k.Tool("save", `{"text":"a"}`), events.StatusError, "turned off")
}

func TestHowItEnds(t *testing.T) {
	site := kt.NewSite(t)
	site.Env["OPENAI_API_KEY"] = "sk-test-0123456789abcdef"
	declare(site, "fails.yaml", "description: A.\ncommand: echo key=$OPENAI_API_KEY. >&2; exit 3")
	declare(site, "hangs.yaml", "description: A.\ntimeout: 50ms\ncommand: sleep 600")
	declare(site, "deaf.yaml", "description: A.\ncommand: echo unread")
	k := site.Start(app.Services{})
	kt.Expect(t, k.Tool("fails", ""), events.StatusError, "key=.\n[exit code 3]")
	kt.Expect(t, k.Tool("hangs", ""), events.StatusError, "Timed out")
	kt.Expect(t, k.Tool("deaf", kt.Input{"text": strings.Repeat("x", 300<<10)}), events.StatusOK, "unread")
}

func TestABrokenFileIsNamedWithItsLineAndTheRestWork(t *testing.T) {
	const good = "description: A.\ncommand: echo fine\n"
	broken := map[string][2]string{
		"empty.yaml":    {"", "line 1: write it as key: value"},
		"syntax.yaml":   {good + "\tschema: {}", "line "},
		"pasted.yaml":   {good + "timeout:\u00a05", "line 3 has a no-break space"},
		"key.yaml":      {good + "shcema: {}", "line 3: shcema is not a key"},
		"twice.yaml":    {good + "Command: ls", "line 3: Command is given twice"},
		"idle.yaml":     {"description: A.\ncommand:", "a tool needs a description and a command"},
		"argv.yaml":     {"description: A.\ncommand: [ls, -l]", "line 2: command must be text"},
		"quote.yaml":    {"description: A.\ncommand: echo 'a", "line 2: command is not valid shell"},
		"timeout.yaml":  {good + "timeout: 30000", "line 3: timeout must be seconds"},
		"url.yaml":      {good + "hosts: [https://example.com]", "line 3: hosts has"},
		"type.yaml":     {good + "schema: {properties: {a: {type: str}}}", `line 3: schema is not a valid JSON Schema: "str" is no type`},
		"flat.yaml":     {good + "schema: {city: {type: string}}", "arguments go under properties"},
		"required.yaml": {good + "schema: {properties: {a: {required: true}}}", "line 3: schema is not a valid"},
		"array.yaml":    {good + "schema: {type: array}", `line 3: the schema of array must have the type "object"`},
		"second.yaml":   {good + "---\n" + good, "a second YAML document"},
		"bash.yaml":     {good, "bash is a built-in tool"},
		"mcp__a.yaml":   {good, "name the file"},
		"huge.yaml":     {good + strings.Repeat("#", 64<<10), "the limit is 64 KiB"},
	}
	site := kt.NewSite(t)
	declare(site, "good.yaml", good)
	declare(site, "notes.txt", "No tool.")
	for name, file := range broken {
		declare(site, name, file[0])
	}
	k := site.Start(app.Services{})
	problems := k.Problems(t.Context())
	if len(problems) != len(broken) {
		t.Errorf("the problems are:\n%s", strings.Join(problems, "\n"))
	}
	for _, problem := range problems {
		path, why, _ := strings.Cut(problem, " was skipped: ")
		if want := broken[filepath.Base(path)][1]; want == "" || !strings.Contains(why, want) {
			t.Errorf("%q lacks %q", problem, want)
		}
	}
	kt.Expect(t, k.Tool("good", ""), events.StatusOK, "fine")
}

func TestTheExample(t *testing.T) {
	site := kt.NewSite(t)
	example, err := os.ReadFile("../../examples/script-tool/churn.yaml")
	kt.Must(t, err)
	history := exec.Command("sh", "-ec",
		`git init -q; for f in old busy busy; do echo x >>$f; git add .; git -c user.name=t -c user.email=t@example.com commit -qm x; done`)
	history.Dir, history.Env = site.Workspace, site.Environ()
	kt.Must(t, history.Run())
	site.Put(".kamaji/tools/churn.yaml", string(example))
	site.Flags = map[string][]string{"allow": {"tool(churn)"}}
	k := site.Start(app.Services{})
	trustAll(k)
	result := k.Tool("churn", `{"commits":2}`)
	kt.Expect(t, result, events.StatusOK, "2 busy")
	kt.Lacks(t, result, "old")
}
