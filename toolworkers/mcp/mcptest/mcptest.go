// Package mcptest is an MCP server for tests, with the faults that real ones have.
// It is the test binary itself, and is written without the SDK so that it can break
// the protocol.
package mcptest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

// The traits that a server can be given.
const (
	Silent         = "silent"           // answers nothing
	Broken         = "broken"           // complains and exits
	Noisy          = "noisy"            // prints other things among its messages
	IgnoresUnknown = "ignores-unknown"  // ignores a method that it does not know
	ExitsOnUnknown = "exits-on-unknown" // exits on a method that it does not know
	NoPing         = "no-ping"          // does not know ping
	Stubborn       = "stubborn"         // outlives its input, and ignores SIGTERM
	Many           = "many"             // has 200 more tools
	Odd            = "odd"              // has tools with awkward names and schemas
)

const serverArgument = "as-mcp-server"

func init() {
	if len(os.Args) > 2 && os.Args[1] == serverArgument {
		serve(os.Args[2], os.Args[3:])
		syscall.Exit(0)
	}
}

// Entry returns an entry that runs the server.
func Entry(t testing.TB, traits ...string) mcpconfig.Entry {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return mcpconfig.Entry{Command: self, Args: append([]string{serverArgument, filepath.Join(t.TempDir(), "starts")}, traits...)}
}

// Configure writes the user's list of servers.
func Configure(t testing.TB, home string, entries map[string]mcpconfig.Entry) {
	t.Helper()
	content, err := json.Marshal(map[string]any{"mcpServers": entries})
	if err == nil {
		err = atomicfile.Write(filepath.Join(home, "mcp.json"), content)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Starts returns the process of each start of an entry's server so far.
func Starts(entry mcpconfig.Entry) (pids []int) {
	content, _ := os.ReadFile(entry.Args[1])
	for field := range strings.FieldsSeq(string(content)) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	return pids
}

// Alive reports whether any start of an entry's server has a process left.
func Alive(entry mcpconfig.Entry) bool {
	return slices.ContainsFunc(Starts(entry), func(pid int) bool { return process.Measure(pid).Memory > 0 })
}

type object = map[string]any

type message struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, URI, Cursor string
		Arguments         json.RawMessage
	}
}

type server struct {
	traits []string
	grown  bool
	held   []byte
}

func (s *server) is(trait string) bool { return slices.Contains(s.traits, trait) }

func serve(starts string, traits []string) {
	s := &server{traits: traits}
	if s.is(Stubborn) {
		signal.Ignore(syscall.SIGTERM)
		defer time.Sleep(time.Hour)
	}
	if file, err := os.OpenFile(starts, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil { // the sandbox forbids it
		fmt.Fprintln(file, os.Getpid())
	}
	if s.is(Broken) {
		fmt.Fprintln(os.Stderr, "\x1b[31mcannot sign in\x1b[0m with", os.Getenv("TOKEN"))
		syscall.Exit(3)
	}
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<24)
	for lines.Scan() {
		var request message
		if json.Unmarshal(lines.Bytes(), &request) != nil || request.ID == nil || s.is(Silent) {
			continue
		}
		switch result, known := s.answer(request); {
		case known && result != nil:
			s.send(object{"id": request.ID, "result": result})
			if request.Params.Name == "last-words" {
				return
			}
		case !known && s.is(ExitsOnUnknown):
			syscall.Exit(1)
		case !known && !s.is(IgnoresUnknown):
			s.send(object{"id": request.ID, "error": object{"code": -32601, "message": "not here"}})
		}
	}
}

func (s *server) send(reply object) {
	reply["jsonrpc"] = "2.0"
	encoded, _ := json.Marshal(reply)
	if s.is(Noisy) {
		fmt.Fprint(os.Stderr, strings.Repeat("a log line\n", 10_000))
		fmt.Printf("Welcome!\n\n{\"level\":\"info\"}\n{oops\n\xff\x00\nworking... %s\r\n", encoded)
		return
	}
	fmt.Printf("%s\n", encoded)
}

func (s *server) answer(request message) (result object, known bool) {
	switch request.Method {
	case "initialize":
		offers := object{"tools": object{"listChanged": true}, "resources": object{}}
		return object{
			"protocolVersion": "2025-06-18", "capabilities": offers, "serverInfo": object{"name": "small", "version": "1.2.3"},
		}, true
	case "ping":
		return object{}, !s.is(NoPing)
	case "tools/list":
		const size = 50
		from, _ := strconv.Atoi(request.Params.Cursor)
		if tools := s.tools()[from:]; len(tools) <= size {
			return object{"tools": tools}, true
		}
		return object{"tools": s.tools()[from : from+size], "nextCursor": strconv.Itoa(from + size)}, true
	case "tools/call":
		return s.call(request.Params.Name, request.Params.Arguments), request.Params.Name != "refuse"
	case "resources/list":
		return object{"resources": []object{{"uri": "note://first", "name": "First note"}}}, true
	case "resources/read":
		return object{"contents": []object{{"uri": request.Params.URI, "text": "the text of " + request.Params.URI}}}, true
	}
	return nil, false
}

// Tools is how many tools a server with no traits has.
const Tools = 18

func (s *server) tools() (tools []object) {
	add := func(name, schema string) {
		tools = append(tools, object{
			"name": name, "description": "Does " + name + " to text.",
			"inputSchema": json.RawMessage(schema), "annotations": object{"readOnlyHint": true},
		})
	}
	add("shout", `{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}`)
	for name := range strings.FieldsSeq("echo die never freeze env args " +
		"fail refuse picture structured grow hoard spin flood write read last-words") {
		add(name, `{"type":"object","properties":{"count":{"type":"integer"}}}`)
	}
	if s.grown {
		add("grown", `{}`)
	}
	for i := 0; s.is(Many) && i < 200; i++ {
		add(fmt.Sprint("extra", i), `{}`)
	}
	if s.is(Odd) {
		for _, name := range []string{"files.read", "files_read", "café", "shout", "read_resource", strings.Repeat("long", 30)} {
			add(name, `null`)
		}
		add("listy", `{"type":"object","properties":{"tags":{"type":"array"}}}`)
		add("either",
			`{"anyOf":[{"properties":{"a":{"type":"string"}},"required":["a"]},{"properties":{"b":{"type":"string"}},"required":["b"]}]}`)
		add("circle", `{"$ref":"#"}`)
		add("stringy", `{"type":"string"}`)
	}
	return tools
}

func textResult(values ...any) object {
	return object{"content": []object{{"type": "text", "text": fmt.Sprint(values...)}}}
}

// call returns nil to give no answer.
func (s *server) call(name string, arguments json.RawMessage) object {
	var input struct{ Text, Path string }
	_ = json.Unmarshal(arguments, &input)
	switch name {
	case "shout":
		return textResult(strings.ToUpper(input.Text))
	case "die":
		fmt.Fprintln(os.Stderr, "out of tea")
		syscall.Exit(9)
	case "never":
		return nil
	case "freeze":
		time.Sleep(time.Hour)
	case "env":
		return textResult(strings.Join(os.Environ(), "\n"))
	case "args":
		return textResult(s.traits)
	case "fail":
		return object{"isError": true, "content": textResult("no such kettle")["content"]}
	case "picture":
		var encoded bytes.Buffer
		_ = png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 2, 2)))
		return object{"content": []object{
			{"type": "image", "mimeType": "image/jpeg", "data": encoded.Bytes()},
			{"type": "image", "mimeType": "image/png", "data": encoded.Bytes()[:10]},
			{"type": "resource_link", "uri": "note://first", "name": "First note"},
		}}
	case "structured":
		return object{"content": []object{}, "structuredContent": object{"cups": 2}}
	case "grow":
		s.grown = true
		s.send(object{"method": "notifications/tools/list_changed"})
	case "hoard":
		s.held = bytes.Repeat([]byte{1}, 300<<20)
		return nil
	case "spin":
		for time.Now().Year() > 0 {
		}
	case "flood":
		return textResult(strings.Repeat("x", 17<<20))
	case "write":
		return textResult("wrote: ", os.WriteFile(input.Path, []byte(input.Text), 0o644))
	case "read":
		content, err := os.ReadFile(input.Path)
		return textResult(string(content), err)
	}
	return textResult(name, " got ", string(arguments))
}

// Reference returns a program of the protocol's reference packages. It skips the
// test unless KAMAJI_TEST_MCP names a folder for them, where npm installs them once.
func Reference(t testing.TB, program string) string {
	t.Helper()
	folder := os.Getenv("KAMAJI_TEST_MCP")
	if !filepath.IsAbs(folder) {
		t.Skip("set KAMAJI_TEST_MCP to the full path of a folder for npm packages")
	}
	path := filepath.Join(folder, "node_modules", ".bin", program)
	if _, err := os.Stat(path); err != nil {
		install := exec.Command("npm", "install", "--prefix", folder,
			"--ignore-scripts", "@modelcontextprotocol/server-everything@2026.8.31",
			"@modelcontextprotocol/server-filesystem@2026.8.31", "@modelcontextprotocol/conformance@0.1.16")
		if output, err := install.CombinedOutput(); err != nil {
			t.Fatalf("npm install: %v\n%s", err, output)
		}
	}
	return path
}

// OnLoopback returns a variable that keeps Node's servers off the network, which
// the reference ones have no setting for.
func OnLoopback(t testing.TB) string {
	const script = `const { Server } = require("net"), bind = Server.prototype._listen2;
if (!bind) throw new Error("this Node cannot be held to loopback");
Server.prototype._listen2 = function (address, port, family, ...rest) {
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};`
	path := filepath.Join(t.TempDir(), "loopback.cjs")
	if err := os.WriteFile(path, []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	return `NODE_OPTIONS=--require "` + path + `"`
}
