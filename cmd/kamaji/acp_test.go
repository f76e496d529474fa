package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

// editor is the other end of a `kamaji acp` that runs in no workspace.
type editor struct {
	*process
	u     user
	conn  *sdk.Connection
	input io.Closer
}

func (u user) openEditor() editor {
	p := u.command("acp")
	p.Dir, p.Stdout = "/", nil
	in, err := p.StdinPipe()
	must(u.T, err)
	out, err := p.StdoutPipe()
	must(u.T, err)
	must(u.T, p.Start())
	u.T.Cleanup(func() { _ = p.Process.Kill() })
	conn := sdk.NewConnection(func(context.Context, string, json.RawMessage) (any, *sdk.RequestError) { return nil, nil }, in, out)
	conn.SetLogger(slog.New(slog.DiscardHandler))
	return editor{p, u, conn, in}
}

func (e editor) newSession(folder string) (sdk.NewSessionResponse, error) {
	request := sdk.NewSessionRequest{Cwd: folder, McpServers: []sdk.McpServer{}}
	return sdk.SendRequest[sdk.NewSessionResponse](e.conn, e.u.T.Context(), sdk.AgentMethodSessionNew, request)
}

func (e editor) prompt(session sdk.SessionId) error {
	request := sdk.PromptRequest{SessionId: session, Prompt: []sdk.ContentBlock{sdk.TextBlock("go")}}
	return e.conn.SendRequestNoResult(e.u.T.Context(), sdk.AgentMethodSessionPrompt, request)
}

func TestAnEditorIsToldToLogInAndOfABrokenConfig(t *testing.T) {
	u := newUser(t)
	e := u.openEditor()
	for _, step := range []struct {
		config, want string
		code         int
	}{{"model =", "config.toml", -32602}, {"", "kamaji login", -32000}} {
		u.Put(filepath.Join(u.Home, "config.toml"), step.config)
		refusal := new(sdk.RequestError)
		if _, err := e.newSession(u.Workspace); !errors.As(err, &refusal) || refusal.Code != step.code ||
			!strings.Contains(refusal.Message, step.want) {
			t.Errorf("got %v", err)
		}
	}
	must(t, e.input.Close())
	u.expect(e.process, 0)
}

func TestEachSessionOfAnEditorHasItsFoldersConfigAndTrust(t *testing.T) {
	u := newUser(t)
	u.playSteps(scripted.Use("file_write", `{"path":"made.txt","content":"x"}`), scripted.Say("Done."))
	u.Put(".kamaji/config.toml", `profile = "dev"`)
	u.Put("../other/.kamaji/config.toml", `profile = "unrestricted"`)
	e := u.openEditor()
	open := func(folder string, want sdk.SessionModeId) sdk.SessionId {
		created, err := e.newSession(folder)
		if err != nil || created.Modes.CurrentModeId != want {
			t.Fatalf("%s has %+v, and %v", folder, created.Modes, err)
		}
		return created.SessionId
	}
	first := open(u.Workspace, "ask")
	u.do("trust", "--yes")
	trusted := open(u.Workspace, "dev")
	open(u.Path("../other"), "ask")
	must(t, e.conn.SendRequestNoResult(t.Context(), sdk.AgentMethodSessionClose, sdk.CloseSessionRequest{SessionId: first}))
	must(t, e.prompt(trusted))
	if !u.Has("made.txt") || u.Has("../other/made.txt") {
		t.Error("the file is not in the session's folder")
	}
}

func TestAnEditorsEndLeavesTheTurnToResume(t *testing.T) {
	for status, end := range map[int]func(editor) error{
		0:   func(e editor) error { return e.input.Close() },
		143: func(e editor) error { return e.Process.Signal(syscall.SIGTERM) },
	} {
		u := newUser(t)
		u.Put(filepath.Join(u.Home, "config.toml"), `profile = "unrestricted"`)
		u.playSteps(scripted.Use("shell_execute", `{"command":"touch began; sleep 600"}`), scripted.Say("Back again."))
		e := u.openEditor()
		created, err := e.newSession(u.Workspace)
		must(t, err)
		go func() { _ = e.prompt(created.SessionId) }()
		kamajitest.Eventually(t, "the command to start", func() bool { return u.Has("began") })
		must(t, end(e))
		u.expect(e.process, status)
		u.expect(u.start("resume"), 0, "Back again.")
	}
}

func TestThePythonLibraryDrivesACP(t *testing.T) {
	if os.Getenv("KAMAJI_TEST_ACP") == "" {
		t.Skip("set KAMAJI_TEST_ACP=1 to install agent-client-protocol from PyPI and run it")
	}
	run := func(words ...string) string {
		output, err := exec.Command(words[0], words[1:]...).CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", words[0], err, output)
		}
		return strings.TrimSpace(string(output))
	}
	venv := t.TempDir()
	python := filepath.Join(venv, "bin", "python")
	run("python3", "-m", "venv", venv)
	run(python, "-m", "pip", "install", "--quiet", "--no-compile", "agent-client-protocol==1.2.0", "jsonschema")
	schema := filepath.Join(run("go", "list", "-m", "-f", "{{.Dir}}", "github.com/coder/acp-go-sdk"), "schema", "schema.json")
	script, err := filepath.Abs("testdata/acp_client.py")
	must(t, err)

	u := newUser(t)
	u.Put(".claude/commands/brew.md", "---\ndescription: Brew some tea\n---\nBrew $ARGUMENTS.")
	u.playSteps(
		scripted.Use("plan", `{"steps":[{"text":"Brew","state":"doing"}]}`),
		scripted.Use("question", `{"question":"Which tea?","options":["green","oolong"]}`),
		scripted.Use("tool_run", `{"name":"mcp__pantry__find","input":{}}`),
		scripted.Use("file_write", `{"path":"tea.txt","content":"brewed"}`), scripted.Say("It is ready."),
		scripted.Use("shell_execute", `{"command":"echo going$((1+1)); sleep 600"}`),
		scripted.Use("shell_execute", `{"command":"echo going$((2+2)); sleep 600"}`), scripted.Say("Back again."),
	)
	p := u.command()
	must(t, os.Symlink(p.Path, filepath.Join(venv, binaryName)))
	u.Env["PATH"] = venv + string(os.PathListSeparator) + u.Env["PATH"]
	p.Cmd = exec.Command(python, script, binaryName, schema)
	p.Dir, p.Env, p.Stdout, p.Stderr = u.Workspace, u.Environ(), &p.out, &p.err
	must(t, p.Start())
	u.expect(p, 0, "the agent exited with 0")
	u.do("replay", "last", "--check")
	u.expect(u.start("log", "last", "--json"), 0, "Brew two cups.")
}
