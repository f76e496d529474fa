// Package outside lets another program serve tools as a worker on the bus. It holds
// both ends: [Serve] runs in the worker, and [Source] in Kamaji.
//
// A worker announces each tool with a card in Kamaji's state folder, and holds a
// lock while it lives. Listing tools therefore never waits for a worker.
//
// A call is a question that is safe to repeat: the first copy starts the work, and
// each gets the result or, after a moment, word that it is under way. That one rule
// covers lost messages, a bus that changes hands, and either end going silent.
//
// Workers are built apart from Kamaji, so cards and messages may gain fields, and
// any other change needs a new version.
package outside

import (
	"encoding/json"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/ledger"
)

const version = 1

// beat is the longest that a worker holds an answer back.
const beat = 250 * time.Millisecond

// question asks for a call's result.
type question struct {
	Session   string          `json:"session"`
	Workspace string          `json:"workspace"`
	Call      events.Call     `json:"call"`    // as the ledger has it
	Started   ledger.Position `json:"started"` // the commit that shows it approved
	// Taken is set once the worker has the call, whose input is then left out.
	Taken  bool `json:"taken,omitempty"`
	Cancel bool `json:"cancel,omitempty"`
}

// answer has no status while the call is under way.
type answer struct {
	Status events.Status `json:"status,omitempty"`
	Output string        `json:"output,omitempty"`
}

// card describes a tool.
type card struct {
	Version     int             `json:"version"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
	TimeoutMS   int64           `json:"timeout_ms"`
}

func endpoint(tool string) bus.Endpoint[question, answer] {
	return bus.Endpoint[question, answer]{Subject: "workers." + tool, Shared: true}
}
