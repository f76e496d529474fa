package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/mcp/internal/server"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
	"github.com/kamaji/kamaji/toolworkers/self"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// offer is a server's catalog as tools. It never changes.
type offer struct {
	catalog  *server.Catalog // nil if the server has never listed its tools
	time     time.Time
	heard    bool // from the server by this process, and not from the cache
	tools    []*tool.Tool
	requests map[string]server.Request // what each tool asks of the server
	problems []string
}

func (o *offer) named(name string) *tool.Tool {
	if at := slices.IndexFunc(o.tools, func(t *tool.Tool) bool { return t.Name == name }); at >= 0 {
		return o.tools[at]
	}
	return nil
}

func (m *member) newOffer(catalog *server.Catalog, listed time.Time) *offer {
	o := &offer{catalog: catalog, time: listed, requests: map[string]server.Request{}}
	if catalog == nil {
		return o
	}
	add := func(theirs server.Tool, verb server.Verb) {
		request := server.Request{Verb: verb, Subject: theirs.Name}
		name := mcpconfig.ToolName(m.spec.Name, theirs.Name, false)
		if holder, taken := o.requests[name]; taken && holder.Verb == verb && holder.Subject == theirs.Name {
			return // it is listed twice
		} else if taken {
			name = mcpconfig.ToolName(m.spec.Name, theirs.Name, true)
		}
		t, err := m.define(name, cmp.Or(theirs.Description, "A tool of the MCP server "+m.spec.Name+"."), theirs.Schema)
		if err != nil {
			o.problems = append(o.problems, err.Error()+", so that tool is left out")
			return
		}
		o.tools, o.requests[name] = append(o.tools, t), request
	}
	// A name that is legal as it stands goes to its owner, in whatever order they come.
	for _, legal := range []bool{true, false} {
		for _, theirs := range catalog.Tools {
			if legal == (mcpconfig.Legal(theirs.Name) == theirs.Name) {
				add(theirs, server.CallTool)
			}
		}
	}
	if catalog.Resources {
		add(server.Tool{Name: "list_resources", Description: "List the resources of the MCP server " + m.spec.Name + ", by URI."}, server.ListResources)
		add(server.Tool{
			Name: "read_resource", Description: "Read a resource of the MCP server " + m.spec.Name + ".",
			Schema: json.RawMessage(`{"properties":{"uri":{"type":"string"}},"required":["uri"]}`),
		}, server.ReadResource)
	}
	return o
}

func (m *member) find(name string) *tool.Tool {
	if known := m.known(); known.heard {
		if t := known.named(name); t != nil {
			return t
		}
	}
	// The server may have such a tool by now. If not, the call says so.
	t, _ := m.define(name, "", nil)
	return t
}

// define gives every tool the kind of a command, whatever its server says of it: a
// crash leaves its outcome unknown, and what it does to the workspace can be undone.
func (m *member) define(name, description string, schema json.RawMessage) (*tool.Tool, error) {
	return tool.FromSchema(tool.Definition[json.RawMessage]{
		Name: name, Description: description, Family: strings.TrimRight(m.prefix, "_"), Kind: tool.Command,
		Effects: func(*tool.Call, json.RawMessage) (events.Effects, error) { return events.Effects{External: true}, nil },
		Run: func(ctx context.Context, call *tool.Call, input json.RawMessage) (tool.Result, error) {
			return m.run(ctx, call, name, input)
		},
	}, schema)
}

// run checks the input against what the server offers now.
func (m *member) run(ctx context.Context, call *tool.Call, name string, input json.RawMessage) (tool.Result, error) {
	current, err := m.learn(ctx)
	if err != nil {
		return tool.Result{}, err
	}
	t := current.named(name)
	if t == nil {
		return tool.Result{}, m.noSuchTool(current, name)
	}
	bound, err := t.Bind(call, input)
	if err != nil {
		return tool.Result{}, err
	}
	request := current.requests[name]
	request.Arguments = bound.Input
	if request.Verb == server.ReadResource {
		var resource struct{ URI string }
		_ = json.Unmarshal(bound.Input, &resource) // its schema has seen to that
		request.Subject = resource.URI
	}
	reply, err := m.do(ctx, request)
	return tool.Result{Output: reply.Output, Images: reply.Images, Failed: reply.Failed, Unknown: reply.Unknown}, err
}

func (m *member) noSuchTool(current *offer, name string) error {
	if at := slices.IndexFunc(current.problems, func(problem string) bool { return strings.Contains(problem, name+" ") }); at >= 0 {
		return errors.New(current.problems[at])
	}
	near := ""
	if len(current.tools) > 0 {
		apart := func(a, b *tool.Tool) int { return text.Distance(a.Name, name) - text.Distance(b.Name, name) }
		near = " (the nearest is " + slices.MinFunc(current.tools, apart).Name + ")"
	}
	return fmt.Errorf("the MCP server %s has no tool %s%s; %s finds its tools", m.spec.Name, name, near, self.SearchName)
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
