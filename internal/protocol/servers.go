package protocol

import (
	"fmt"
	"strings"
	"time"

	"github.com/kamaji/kamaji/bus"
)

var (
	// ListServers starts nothing.
	ListServers = bus.Endpoint[struct{}, Servers]{Subject: "mcp.list"}
	// StartServer starts a shared server that outlives this process. It replies when the server has answered.
	StartServer = bus.Endpoint[ServerStart, Server]{Subject: "mcp.start", Once: true}
	// StopServer ends the named shared server, and this process's own copy of it.
	// It reports whether either was running.
	StopServer = bus.Endpoint[string, bool]{Subject: "mcp.stop", Once: true}
	// CheckServer connects to the named server and has it list its tools.
	CheckServer = bus.Endpoint[string, Server]{Subject: "mcp.check", Once: true}
	// AddServers gives this process servers that no file lists. Each replaces any other of its name.
	// The reply says why some were skipped.
	AddServers = bus.Endpoint[[]GivenServer, []string]{Subject: "mcp.add", Once: true}
	// ListPrompts lists the prompts of the servers that are in use.
	ListPrompts = bus.Endpoint[PromptQuery, []Prompt]{Subject: "mcp.prompts"}
	// GetPrompt starts a prompt's server, and returns the prompt's text.
	GetPrompt = bus.Endpoint[PromptRequest, string]{Subject: "mcp.prompt", Once: true}
)

// GivenServer is a server that an editor names. No variable in it is expanded.
type GivenServer struct {
	Name      string            `json:"name"`
	Transport string            `json:"transport"` // stdio, http or sse
	Command   string            `json:"command,omitempty"`
	Args      []string          `json:"args,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	URL       string            `json:"url,omitempty"`
	Headers   map[string]string `json:"headers,omitempty"`
}

// PromptQuery with no field set reads only the cache, and so starts no server.
type PromptQuery struct {
	// Discover also asks the servers whose list is unknown or old, and waits a few seconds for them.
	Discover bool `json:"discover,omitempty"`
}

// Prompt is a message template that an MCP server offers.
type Prompt struct {
	Name        string           `json:"name"` // mcp__SERVER__PROMPT
	Server      string           `json:"server"`
	Description string           `json:"description,omitempty"`
	Arguments   []PromptArgument `json:"arguments,omitempty"`
}

type PromptArgument struct {
	Name     string `json:"name"`
	Required bool   `json:"required,omitempty"`
}

// Hint shows the arguments as a usage line does.
func (p Prompt) Hint() string {
	names := make([]string, len(p.Arguments))
	for i, argument := range p.Arguments {
		names[i] = "[" + argument.Name + "]"
		if argument.Required {
			names[i] = "<" + argument.Name + ">"
		}
	}
	return strings.Join(names, " ")
}

type PromptRequest struct {
	Name string `json:"name"`
	// Arguments are as they were typed: in order, or as NAME=VALUE.
	Arguments string `json:"arguments,omitempty"`
}

type ServerStart struct {
	Name string   `json:"name"`
	Args []string `json:"args,omitempty"`
}

// Servers has a row for each server, or for each copy of it that is running.
type Servers struct {
	List []Server `json:"list"`
	// Problems are the files and entries that were skipped, with their lines.
	Problems []string `json:"problems,omitempty"`
	// Ignored names the keys that have no effect, and the other agents' files that wait for trust.
	Ignored []string `json:"ignored,omitempty"`
}

type ServerState string

const (
	ServerStopped  ServerState = "stopped" // it starts on first use
	ServerStarting ServerState = "starting"
	ServerRunning  ServerState = "running"
	ServerFailed   ServerState = "failed" // it is started again after a wait
	ServerDisabled ServerState = "disabled"
	// ServerNeedsLogin is the state of a server that refused its last request for want of `kamaji mcp login`.
	ServerNeedsLogin ServerState = "needs-login"
)

// Server describes an MCP server. It holds no secret.
type Server struct {
	Name        string      `json:"name"`
	Description string      `json:"description,omitempty"`
	Version     string      `json:"version,omitempty"` // as the server last gave it
	File        string      `json:"file"`
	Transport   string      `json:"transport"` // stdio, http or sse
	Target      string      `json:"target"`    // its command or address
	State       ServerState `json:"state"`
	Problem     string      `json:"problem,omitempty"`
	Tools       *int        `json:"tools"`  // nil until it has once listed them
	Shared      bool        `json:"shared"` // see [StartServer]
	ServerUsage
}

// ServerUsage is what was measured of one copy of a server.
type ServerUsage struct {
	PID         int     `json:"pid,omitempty"`
	UptimeMS    int64   `json:"uptime_ms,omitempty"`
	Restarts    int     `json:"restarts"`
	Requests    int     `json:"requests"` // tool calls and reads of resources
	Failures    int     `json:"failures"`
	BusyMS      float64 `json:"busy_ms"`                // the requests' times, added up
	MemoryBytes int64   `json:"memory_bytes,omitempty"` // resident, with its children
}

// String formats the figures that were measured.
func (u ServerUsage) String() string {
	var parts []string
	add := func(measured bool, format string, values ...any) {
		if measured {
			parts = append(parts, fmt.Sprintf(format, values...))
		}
	}
	requests := float64(u.Requests)
	add(u.UptimeMS > 0, "up %s", (time.Duration(u.UptimeMS) * time.Millisecond).Round(time.Second))
	add(u.Requests == 1, "1 request")
	add(u.Requests > 1 || u.Requests == 0 && u.UptimeMS > 0, "%d requests", u.Requests)
	add(u.Requests > 0, "%.1f ms on average, %.1f%% succeeded", u.BusyMS/requests, 100*float64(u.Requests-u.Failures)/requests)
	add(u.MemoryBytes > 0, "%.1f MB", float64(u.MemoryBytes)/(1<<20))
	add(u.Restarts > 0, "restarts: %d", u.Restarts)
	return strings.Join(parts, ", ")
}
