package mcp_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcptest"
)

func TestReferenceEverything(t *testing.T) {
	program := mcptest.Reference(t, "mcp-server-everything")
	for _, c := range []struct{ transport, path string }{{"stdio", ""}, {"streamableHttp", "/mcp"}, {"sse", "/sse"}} {
		t.Run(c.transport, func(t *testing.T) {
			entry := mcpconfig.Entry{Command: program, Args: []string{c.transport}}
			if c.path != "" {
				entry = mcpconfig.Entry{URL: "http://" + listening(t, program, c.transport) + c.path}
			}
			k := startWith(t, entry)
			kt.Expect(t, k.Tool("mcp__s__echo", `{"message":"héllo"}`), ok, "héllo")
			kt.Expect(t, k.Tool("mcp__s__get-sum", `{"a":2,"b":"40"}`), ok, "42")
			kt.Expect(t, k.Tool("mcp__s__get-sum", `{"a":2}`), failed, "invalid input")
			kt.Expect(t, k.Tool("mcp__s__get-structured-content", `{"location":"Chicago"}`), ok, "temperature")
			kt.Expect(t, k.Tool("mcp__s__get-resource-reference", `{}`), ok, "[Resource demo://")
			kt.Expect(t, k.Tool("mcp__s__trigger-long-running-operation", `{"duration":1,"steps":2}`), ok, "completed")
			kt.Expect(t, k.Tool("mcp__s__list_resources", `{}`), ok, "a template", "demo://resource/static/document/features.md")
			kt.Expect(t, k.Tool("mcp__s__read_resource", `{"uri":"demo://resource/dynamic/blob/1"}`), ok, "Resource 1")
			kt.Expect(t, k.Tool("tool_search", "add two numbers"), ok, "mcp__s__get-sum:")
			if picture := k.Tool("mcp__s__get-tiny-image", `{}`); len(picture.Images) != 1 {
				t.Errorf("there is no image in %+v", picture)
			}
			if servers := listed(k); len(servers.Problems) > 0 || servers.List[0].Restarts > 0 {
				t.Errorf("it is listed as %+v", servers)
			}
		})
	}
}

// listening starts the reference server on a free port, and returns its address.
func listening(t *testing.T, program, transport string) string {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	kt.Must(t, err)
	address := free.Addr().String()
	kt.Must(t, free.Close())
	_, port, _ := net.SplitHostPort(address)
	server := exec.Command(program, transport)
	server.Env = append(os.Environ(), "PORT="+port, mcptest.OnLoopback(t))
	kt.Must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	kt.Eventually(t, "the server", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

func TestReferenceFilesystem(t *testing.T) {
	site := siteWith(t, entries{"s": {Command: mcptest.Reference(t, "mcp-server-filesystem"), Args: []string{"${workspaceFolder}"}}})
	k := site.Start(app.Services{})
	kt.Expect(t, k.Tool("mcp__s__write_file", kt.Input{"path": site.Path("a.txt"), "content": "one\n"}), ok)
	kt.Expect(t, k.Tool("mcp__s__edit_file",
		kt.Input{"path": site.Path("a.txt"), "edits": []kt.Input{{"oldText": "one", "newText": "two"}}}), ok, "+two")
	if read := k.Tool("mcp__s__read_text_file", kt.Input{"path": site.Path("a.txt")}); read.Output != "two\n" {
		t.Errorf("it read %q", read.Output)
	}
	kt.Expect(t, k.Tool("mcp__s__read_text_file", kt.Input{"path": filepath.Join(site.Home, "mcp.json")}), failed, "Access denied")
}
