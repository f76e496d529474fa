// Package outside lets another program serve tools as a worker on the bus. It holds
// both ends: [Serve] runs in the worker, and [Source] in Kamaji.
//
// A worker announces each tool with a manifest in Kamaji's state folder, and holds a
// file lock while it runs. Listing tools therefore never waits for a worker.
//
// Workers are built apart from Kamaji, so manifests and messages may gain fields, and
// any other change needs a new version.
package outside

import (
	"context"
	"encoding/json"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const version = 2

type request struct {
	Session   string          `json:"session"`
	Workspace string          `json:"workspace"`
	Call      events.Call     `json:"call"`    // as the ledger has it
	Started   ledger.Position `json:"started"` // the commit that shows it approved
}

// reply has no status if the tool did not return within [bus.StopTimeout] of being cancelled.
type reply struct {
	Status events.Status `json:"status,omitempty"`
	Output string        `json:"output,omitempty"`
}

// The subject and the address have the form that deploy/nats/roles.conf lets a worker serve and call.
var runTool = bus.Endpoint[request, reply]{Subject: "tools.run", Once: true}

func addressOf(b *bus.Bus, name string) string { return "worker.outside-" + b.Home() + "-" + name }

type runFunc = func(context.Context, *tool.Call, json.RawMessage) (tool.Result, error)

// manifest describes a tool.
type manifest struct {
	Version     int             `json:"version"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
	TimeoutMS   int64           `json:"timeout_ms"`
}

// tool is used at both ends, so that both validate an input in the same way.
func (m manifest) tool(run runFunc) (*tool.Tool, error) {
	return tool.FromSchema(tool.Definition[json.RawMessage]{
		Name: protocol.WorkerPrefix + m.Name, Description: m.Description, Family: protocol.FamilyWorkers, Kind: tool.Command, Run: run,
		Effects: func(*tool.Call, json.RawMessage) (events.Effects, error) { return events.Effects{External: true}, nil },
	}, m.Schema)
}

func unknown(why string) reply {
	const advice = ", so the outcome is unknown: it may have taken effect, in part or whole. Check before you repeat it."
	return reply{Status: events.StatusUnknown, Output: why + advice}
}

func notRun(why error) reply {
	return reply{Status: events.StatusError, Output: "Not run: " + why.Error()}
}
