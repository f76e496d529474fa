package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/models/scripted"
)

func TestBrokenExtensionsAreNamedWhereverTheUserLooks(t *testing.T) {
	u := newUser(t)
	u.playSteps(scripted.Say("done"))
	u.Put(".agents/skills/good/SKILL.md", "Do well.")
	u.Put(".agents/skills/bad/SKILL.md", "---\nname: bad\ndescription: 'open\n---\n")
	u.Put(".kamaji/agents/bad.md", "---\ndescription: A.\ntols: [view]\n---\n")
	u.Put(filepath.Join(u.Home, "tools", "bad.yaml"), "description: A.\ncomand: ls\n")
	named := []string{"bad/SKILL.md was skipped: line 3", "bad.md was skipped: line 3", "bad.yaml was skipped: line 2"}
	for _, args := range [][]string{{"run", "go"}, {"agents"}, {"tools"}, {"tool", "skill", "good"}, {"mcp", "serve"}} {
		if p := u.expect(u.start(args...), 0, named...); strings.Contains(p.out.String(), "skipped") {
			t.Errorf("%q put a warning among its results", args)
		}
	}
	u.expect(u.start("skills"), 0, named[0], "Do well.")
	doctor := u.start("doctor")
	_ = doctor.Wait() // its status is the other checks'
	u.expect(doctor, doctor.ProcessState.ExitCode(), named...)
}

func TestAnMCPClientsWorkCanBeReplayedAndUndone(t *testing.T) {
	u := newUser(t)
	server := u.command("mcp", "serve", "--allow", "write(**)")
	server.Stdout = nil
	session, err := mcp.NewClient(&mcp.Implementation{Name: "teapot"}, nil).Connect(t.Context(),
		&mcp.CommandTransport{Command: server.Cmd}, nil)
	must(t, err)
	for _, call := range []*mcp.CallToolParams{
		{Name: "shell_execute", Arguments: map[string]string{"command": "true"}},
		{Name: "file_write", Arguments: map[string]string{"path": "a.txt", "content": "tea"}},
	} {
		if result, err := session.CallTool(t.Context(), call); err != nil || result.IsError {
			t.Fatalf("%s gave %+v, %v", call.Name, result, err)
		}
	}
	must(t, session.Close())
	u.do("replay", "last", "--check")
	u.do("replay", "last", "--execute", "--allow", "write(**)")
	written := u.Get("a.txt")
	u.do("undo")
	if written != "tea" || u.Has("a.txt") {
		t.Errorf("the client wrote %q, and undo left %q", written, u.Get("a.txt"))
	}
	u.expect(u.start("mcp", "serve", "--allow", "wrte("), exitUsage, "wrte(")
}

func TestTheTypeScriptSDKCallsMCPServe(t *testing.T) {
	if os.Getenv("KAMAJI_TEST_NPM") == "" {
		t.Skip("set KAMAJI_TEST_NPM=1 to install @modelcontextprotocol/sdk and run it")
	}
	dir := t.TempDir()
	if output, err := exec.Command("npm", "install", "--prefix", dir, "--no-audit", "--no-fund",
		"--ignore-scripts", "@modelcontextprotocol/sdk").CombinedOutput(); err != nil {
		t.Fatalf("npm: %v\n%s", err, output)
	}
	script, err := os.ReadFile("testdata/mcp-client.mjs")
	must(t, err)
	u := newUser(t)
	u.Put(filepath.Join(dir, "client.mjs"), string(script))
	u.playSteps(scripted.Say("The oolong is on the top shelf."))
	u.do("run", "Where is the tea?")
	p := u.command()
	p.Cmd = exec.Command("node", filepath.Join(dir, "client.mjs"), p.Path)
	p.Dir, p.Env, p.Stdout, p.Stderr = u.Workspace, u.Environ(), &p.out, &p.err
	must(t, p.Start())
	u.expect(p, 0, " grep ", "file_write ok", "view ok", "brewed by node", "shell_execute failed", "recall ok", "top shelf")
	if log := u.do("log", "last", "--json"); !strings.Contains(log, `"client":"typescript-sdk"`) || u.Has("never") {
		t.Errorf("the record is:\n%s", log)
	}
}
