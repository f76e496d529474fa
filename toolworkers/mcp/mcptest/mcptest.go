// Package mcptest is an MCP server for tests, with the faults that real ones have.
// It is the test binary itself, and is written without the SDK so that it can break
// the protocol.
package mcptest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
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
	Mute     = "mute"     // answers nothing
	Broken   = "broken"   // complains and exits
	Noisy    = "noisy"    // prints other things among its messages
	Deaf     = "deaf"     // ignores a method that it does not know
	Fragile  = "fragile"  // exits on a method that it does not know
	Pingless = "pingless" // does not know ping
	Stubborn = "stubborn" // outlives its input, and ignores SIGTERM
	Many     = "many"     // has 200 more tools
	Odd      = "odd"      // has tools with awkward names and schemas
)

const mark = "as-mcp-server"

func init() {
	if len(os.Args) > 2 && os.Args[1] == mark {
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
	return mcpconfig.Entry{Command: self, Args: append([]string{mark, filepath.Join(t.TempDir(), "starts")}, traits...)}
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
		var asked message
		if json.Unmarshal(lines.Bytes(), &asked) != nil || asked.ID == nil || s.is(Mute) {
			continue
		}
		switch result, known := s.answer(asked); {
		case known && result != nil:
			s.send(object{"id": asked.ID, "result": result})
			if asked.Params.Name == "last-words" {
				return
			}
		case !known && s.is(Fragile):
			syscall.Exit(1)
		case !known && !s.is(Deaf):
			s.send(object{"id": asked.ID, "error": object{"code": -32601, "message": "not here"}})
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

func (s *server) answer(asked message) (result object, known bool) {
	switch asked.Method {
	case "initialize":
		offers := object{"tools": object{"listChanged": true}, "resources": object{}}
		return object{"protocolVersion": "2025-06-18", "capabilities": offers, "serverInfo": object{"name": "small", "version": "1.2.3"}}, true
	case "ping":
		return object{}, !s.is(Pingless)
	case "tools/list":
		const size = 50
		from, _ := strconv.Atoi(asked.Params.Cursor)
		if tools := s.tools()[from:]; len(tools) <= size {
			return object{"tools": tools}, true
		}
		return object{"tools": s.tools()[from : from+size], "nextCursor": strconv.Itoa(from + size)}, true
	case "tools/call":
		return s.call(asked.Params.Name, asked.Params.Arguments), asked.Params.Name != "refuse"
	case "resources/list":
		return object{"resources": []object{{"uri": "note://first", "name": "First note"}}}, true
	case "resources/read":
		return object{"contents": []object{{"uri": asked.Params.URI, "text": "the text of " + asked.Params.URI}}}, true
	}
	return nil, false
}
