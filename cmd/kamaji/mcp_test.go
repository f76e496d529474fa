package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcptest"
)

func TestAServerFromAddToRemove(t *testing.T) {
	t.Parallel()
	u, entry := newUser(t), mcptest.Entry(t)
	u.expect(u.start("mcp", "list"), 0, "No MCP server is in use")
	u.expect(u.start("mcp", "add", "s", "npx", "-y"), exitUsage, "put -- before")
	u.expect(u.start("mcp", "add", "s", "ftp://h"), exitUsage, "http://")
	u.do(append([]string{"mcp", "add", "s", "--env", "A=b", "--", entry.Command}, entry.Args...)...)
	u.expect(u.start("mcp", "add", "s", "other"), exitUsage, "--force")
	t.Cleanup(func() { _ = u.command("mcp", "stop", "s").Run() })
	u.expect(u.start("mcp", "list", "--running"), 0, "No MCP server is running")
	u.expect(u.start("mcp", "start", "s", "--args", "--port 80,'a b'", "-a", "-v"), 0, "s is running", fmt.Sprint("Tools: ", mcptest.Tools))
	u.expect(u.start("tool", "--allow", "tool(mcp__s__*)", "mcp__s__args"), 0, "[--port 80 a b -v]")
	u.expect(u.start("tool", "--allow", "tool(mcp__s__*)", "mcp__s__fail"), exitFailed, "no such kettle")
	u.expect(u.start("mcp", "list", "-r"), 0, "1.2.3", "running, shared")
	u.expect(u.start("mcp", "status"), 0, "2 requests", "50.0% succeeded", " MB")
	u.expect(u.start("mcp", "status", "--json"), 0, `"requests":2,"failures":1`)
	u.expect(u.start("mcp", "stop", "t"), exitUsage, "no MCP server")
	u.expect(u.start("mcp", "remove", "s"), 0, "Removed s")
	u.expect(u.start("mcp", "remove", "s"), exitUsage, "no MCP server")
	if len(mcptest.Starts(entry)) != 1 || mcptest.Alive(entry) {
		t.Errorf("its starts were %v, and it is alive: %v", mcptest.Starts(entry), mcptest.Alive(entry))
	}
}

func TestASessionsServerIsSeenFromElsewhereAndDiesWithIt(t *testing.T) {
	t.Parallel()
	u, entry := newUser(t), mcptest.Entry(t, mcptest.Stubborn)
	mcptest.Configure(t, u.Home, map[string]mcpconfig.Entry{"s": entry})
	session := u.start("tool", "--profile", "unrestricted", "mcp__s__never")
	kamajitest.Eventually(t, "the server", func() bool { return strings.Contains(u.do("mcp", "list", "--json"), `"running"`) })
	must(t, session.Process.Kill())
	_ = session.Wait()
	kamajitest.Eventually(t, "its end", func() bool { return !mcptest.Alive(entry) })
	u.expect(u.start("mcp", "list"), 0, "stopped")
	_ = u.start("resume").Wait()
	u.expect(u.start("log", "last", "--json"), 0, `"status":"unknown"`)
	if len(mcptest.Starts(entry)) != 1 {
		t.Error("the call was made again")
	}
}

func TestTheDoctorTriesEachServer(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	mcptest.Configure(t, u.Home, map[string]mcpconfig.Entry{"good": mcptest.Entry(t), "bad": mcptest.Entry(t, mcptest.Broken), "empty": {}})
	u.expect(u.start("doctor"), exitFailed, "good answers", "bad exited with status 3", `mcp.json:1: the server "empty" is skipped`)
}

func TestBrowseAndInstall(t *testing.T) {
	t.Parallel()
	const listing = `{"server":{"name":"com.example/teapot-mcp","version":"1.2.3",
	"description":"Brews \u001b[2Jtea.","packages":[{"registryType":"npm",
		"identifier":"teapot","environmentVariables":[{"name":"TOKEN","description":"From the shop","isRequired":true,"isSecret":true}]}]}}`
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/versions/") {
			fmt.Fprint(w, listing)
		} else {
			fmt.Fprintf(w, `{"servers":[%s,{"server":{"name":"com.example/teapot2"}},
			{"server":{"name":"com.example/redis"}},{"server":{"name":"com.example/jira"}}]}`, listing)
		}
	}))
	defer registry.Close()
	u, entry := newUser(t), mcptest.Entry(t)
	npx := filepath.Join(t.TempDir(), "npx")
	u.Put(npx+".sh", "#!/bin/sh\nexec "+rule.Line(append([]string{entry.Command}, entry.Args...)...)+` "$@" $TOKEN`)
	must(t, exec.Command("install", "-m", "755", npx+".sh", npx).Run()) // a file that this process wrote may be busy
	u.Env["KAMAJI_MCP_REGISTRY"], u.Env["PATH"] = registry.URL, filepath.Dir(npx)

	u.expect(u.start("mcp", "browse", "tea", "--limit", "1"), 0, "com.example/teapot-mcp 1.2.3", "Brews tea.", "--page 2")
	u.expect(u.start("mcp", "browse", "tea", "--limit", "1", "--page", "2", "--json"), 0, "teapot2")
	u.expect(u.start("mcp", "browse"), 0, "Development:\ncom.example/jira",
		"\nData and analytics:\ncom.example/redis", "\nThe whole registry:\ncom.example/teapot-mcp")
	u.expect(u.start("mcp", "browse", "-c", "tea"), exitUsage, "cloud")
	u.expect(u.start("mcp", "install", "teapot", "--yes"), exitUsage, "--set TOKEN=VALUE", "From the shop")
	u.expect(u.start("mcp", "install", "teapot", "--yes", "--set", "TOKN=x"), exitUsage, "no setting TOKN")
	u.expect(u.start("mcp", "install", "teapot", "--yes", "--set", "TOKEN=x", "--workspace"), exitUsage, "does not belong")
	u.expect(u.start("mcp", "install", "teapot", "--set", "TOKEN=hush"), exitUsage, "npx -y teapot@1.2.3", "TOKEN=HIDDEN", "--yes")
	if u.Has(filepath.Join(u.Home, "mcp.json")) || len(mcptest.Starts(entry)) > 0 {
		t.Fatal("it was installed unasked")
	}
	u.expect(u.start("mcp", "install", "teapot", "--yes", "--set", "TOKEN=hush"), 0, "teapot answers")
	u.expect(u.start("tool", "--profile", "unrestricted", "mcp__teapot__args"), 0, "[-y teapot@1.2.3 hush]")
	u.expect(u.start("mcp", "install", "teapot", "--yes"), exitUsage, "--force")
	u.expect(u.start("mcp", "install", "teapot", "--yes", "--force", "--set", "TOKEN="+mcptest.Broken),
		exitFailed, "cannot sign in", "kamaji mcp remove teapot")
}
