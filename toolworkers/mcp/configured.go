package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/mcp/internal/server"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/self"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// cacheTTL is how long a search uses a cached tool list without starting the server.
const cacheTTL = 24 * time.Hour

// configured is one server in a config file, and what is known of its tools.
type configured struct {
	spec   server.Spec
	prefix string
	own    *server.Server
	bus    *bus.Bus
	cache  string // a file

	mu      sync.Mutex
	toolSet *toolSet // nil until the cache has been read
	pending *pendingFetch
}

func (c *configured) shared() (server.Status, bool) {
	return c.spec.StatusDir.Shared(server.Key(c.spec.File, c.spec.Name))
}

// do prefers a copy that this process has running, which may hold a session's state.
func (c *configured) do(ctx context.Context, request server.Request) (server.Reply, error) {
	if !c.own.Running() {
		if shared, live := c.shared(); live {
			return shared.Do(ctx, request)
		}
	}
	return c.own.Do(ctx, request)
}

// cacheFile is the cached tool list. One of another version is rebuilt.
type cacheFile struct {
	Version int             `json:"version"`
	Entry   string          `json:"entry"` // a hash of the entry that it belongs to
	Time    time.Time       `json:"time"`
	Catalog *server.Catalog `json:"catalog"`
}

const cacheVersion = 2

func (c *configured) entryHash() string {
	entry := c.spec.Entry
	entry.Dir = "" // it differs by workspace, and tools seldom do
	encoded, _ := json.Marshal(entry)
	return events.ContentHash(encoded)
}

// known returns the tools as they were last listed, by any process.
func (c *configured) known() *toolSet {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.toolSet == nil {
		var cached cacheFile
		content, _ := os.ReadFile(c.cache)
		if json.Unmarshal(content, &cached) != nil || cached.Version != cacheVersion || cached.Entry != c.entryHash() {
			cached = cacheFile{}
		}
		c.toolSet = c.newToolSet(cached.Catalog, cached.Time)
	}
	return c.toolSet
}

// fetchTools asks the server for its tools, and starts it if need be.
func (c *configured) fetchTools(ctx context.Context) (*toolSet, error) {
	old, request := c.known(), server.Request{Verb: server.ListTools}
	if old.fresh {
		request.Subject = old.catalog.Digest
	}
	reply, err := c.do(ctx, request)
	if err != nil || reply.Catalog == nil {
		return old, err
	}
	fetched := c.newToolSet(reply.Catalog, time.Now())
	fetched.fresh = true
	c.mu.Lock()
	defer c.mu.Unlock()
	c.toolSet = fetched
	if content, err := json.Marshal(cacheFile{
		Version: cacheVersion, Entry: c.entryHash(), Time: fetched.time, Catalog: reply.Catalog,
	}); err == nil {
		_ = atomicfile.WriteCache(c.cache, content) // without it, the next search starts the server
	}
	return fetched, nil
}

// pendingFetch is a fetchTools call, which goes on after a search stops waiting for it.
type pendingFetch struct {
	deadline time.Time
	done     chan struct{}
	err      error
}

// startFetch returns nil if the cache is good enough.
func (c *configured) startFetch() *pendingFetch {
	if _, shared := c.shared(); !shared && !c.own.Running() && time.Since(c.known().time).Abs() < cacheTTL {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		l := &pendingFetch{deadline: time.Now().Add(discoveryWait), done: make(chan struct{})}
		c.pending = l
		go func() {
			defer close(l.done)
			_, l.err = c.fetchTools(context.Background()) // it ends with the server, or at its start-up limit
			c.mu.Lock()
			defer c.mu.Unlock()
			c.pending = nil
		}()
	}
	return c.pending
}

func (l *pendingFetch) wait(ctx context.Context) error {
	if l == nil {
		return nil
	}
	ctx, cancel := context.WithDeadline(ctx, l.deadline)
	defer cancel()
	select {
	case <-l.done:
	case <-ctx.Done():
	}
	select {
	case <-l.done:
		return l.err
	default:
		return ctx.Err()
	}
}

// toolSet is a server's catalog as tools. It never changes.
type toolSet struct {
	catalog  *server.Catalog // nil if the server has never listed its tools
	time     time.Time
	fresh    bool // from the server by this process, and not from the cache
	tools    []*tool.Tool
	requests map[string]server.Request // what each tool asks of the server
	skipped  map[string]string         // why, for each tool that cannot be used
}

func (o *toolSet) problems() []string { return slices.Sorted(maps.Values(o.skipped)) }

func (o *toolSet) named(name string) *tool.Tool {
	if at := slices.IndexFunc(o.tools, func(t *tool.Tool) bool { return t.Name == name }); at >= 0 {
		return o.tools[at]
	}
	return nil
}

func (c *configured) newToolSet(catalog *server.Catalog, listed time.Time) *toolSet {
	o := &toolSet{catalog: catalog, time: listed, requests: map[string]server.Request{}, skipped: map[string]string{}}
	if catalog == nil {
		return o
	}
	add := func(remote server.Tool, verb server.Verb) {
		request := server.Request{Verb: verb, Subject: remote.Name}
		name := mcpconfig.ToolName(c.spec.Name, remote.Name, false)
		if holder, taken := o.requests[name]; taken {
			if holder.Verb == verb && holder.Subject == remote.Name {
				return // it is listed twice
			}
			name = mcpconfig.ToolName(c.spec.Name, remote.Name, true)
		}
		t, err := c.define(name, cmp.Or(remote.Description, "A tool of the MCP server "+c.spec.Name+"."), remote.Schema)
		if err != nil {
			o.skipped[name] = err.Error() + ", so that tool is left out"
			return
		}
		o.tools = append(o.tools, t)
		o.requests[name] = request
	}
	// Tools with legal names go first, so that a sanitized name never displaces one.
	for _, legal := range []bool{true, false} {
		for _, remote := range catalog.Tools {
			if legal == (mcpconfig.Legal(remote.Name) == remote.Name) {
				add(remote, server.CallTool)
			}
		}
	}
	if catalog.Resources {
		add(server.Tool{Name: "list_resources", Description: "List the resources of the MCP server " + c.spec.Name + ", by URI."},
			server.ListResources)
		add(server.Tool{
			Name: "read_resource", Description: "Read a resource of the MCP server " + c.spec.Name + ".",
			Schema: json.RawMessage(`{"properties":{"uri":{"type":"string"}},"required":["uri"]}`),
		}, server.ReadResource)
	}
	return o
}

func (c *configured) find(name string) *tool.Tool {
	if known := c.known(); known.fresh {
		if t := known.named(name); t != nil {
			return t
		}
	}
	// The server may have such a tool by now. If not, the call says so.
	t, _ := c.define(name, "", nil)
	return t
}

// define gives every tool the kind of a command, whatever its server says of it: a
// crash leaves its outcome unknown, and what it does to the workspace can be undone.
func (c *configured) define(name, description string, schema json.RawMessage) (*tool.Tool, error) {
	return tool.FromSchema(tool.Definition[json.RawMessage]{
		Name: name, Description: description, Family: strings.TrimRight(c.prefix, "_"), Kind: tool.Command,
		Effects: func(*tool.Call, json.RawMessage) (events.Effects, error) { return events.Effects{External: true}, nil },
		Run: func(ctx context.Context, call *tool.Call, input json.RawMessage) (tool.Result, error) {
			return c.run(ctx, call, name, input)
		},
	}, schema)
}

// run checks the input against what the server offers now.
func (c *configured) run(ctx context.Context, call *tool.Call, name string, input json.RawMessage) (tool.Result, error) {
	current, err := c.fetchTools(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	t := current.named(name)
	if t == nil {
		return tool.Result{}, c.noSuchTool(current, name)
	}
	bound, err := t.Bind(call, input)
	if err != nil {
		return tool.Result{}, err
	}
	request := current.requests[name]
	request.Arguments = bound.Input
	request.Ask = func(ctx context.Context, question protocol.ServerQuestion) protocol.Resolution {
		address := protocol.CallAddress(protocol.CallRef{Session: call.Session, Call: call.ID})
		resolution, _ := protocol.AskDuringCall.CallAt(ctx, c.bus, address, question) // a failure withdraws the question
		return resolution
	}
	if request.Verb == server.ReadResource {
		var resource struct{ URI string }
		_ = json.Unmarshal(bound.Input, &resource) // Bind has validated it
		request.Subject = resource.URI
	}
	reply, err := c.do(ctx, request)
	return tool.Result{Output: reply.Output, Images: reply.Images, Failed: reply.Failed, Unknown: reply.Unknown}, err
}

func (c *configured) noSuchTool(current *toolSet, name string) error {
	if why, ok := current.skipped[name]; ok {
		return errors.New(why)
	}
	near := ""
	if len(current.tools) > 0 {
		byDistance := func(a, b *tool.Tool) int { return text.Distance(a.Name, name) - text.Distance(b.Name, name) }
		near = " (the nearest is " + slices.MinFunc(current.tools, byDistance).Name + ")"
	}
	return fmt.Errorf("the MCP server %s has no tool %s%s; %s finds its tools", c.spec.Name, name, near, self.SearchName)
}

// explainMissing returns a tool that cannot be called and says why, if a name's
// server may be in what was skipped.
func explainMissing(name string, problems []string) *tool.Tool {
	if len(problems) == 0 {
		return nil
	}
	t, _ := tool.FromSchema(tool.Definition[json.RawMessage]{
		Name: name, Family: strings.TrimRight(protocol.ExternalPrefix, "_"), Kind: tool.Command,
		Effects: func(*tool.Call, json.RawMessage) (events.Effects, error) {
			return events.Effects{}, fmt.Errorf("no MCP server in use has the tool %s:\n%s", name, strings.Join(problems, "\n"))
		},
	}, nil)
	return t
}
