package protocol

import (
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
)

// DescribeContext takes a session's id. It reads only the ledger.
var DescribeContext = bus.Endpoint[string, Context]{Subject: "agents.context"}

// Context is what fills the window of a session's model. Its sizes are in tokens. The total rests on the provider's
// latest count, and the parts are estimates that add up to about that.
type Context struct {
	Session    string `json:"session"`
	Model      string `json:"model"` // empty if no model has worked in the session
	Window     int    `json:"window"`
	Tokens     int    `json:"tokens"`
	CompactsAt int    `json:"compacts_at"`
	System     int    `json:"system"`
	Tools      int    `json:"tools"`
	Summary    int    `json:"summary"`
	Prompts    int    `json:"prompts"`
	Notices    int    `json:"notices"`
	Replies    int    `json:"replies"` // with their calls
	Reasoning  int    `json:"reasoning"`
	Outputs    int    `json:"outputs"`
	// Largest lists the largest outputs that the model sees.
	Largest     []ContextOutput `json:"largest"`
	Compactions []Compaction    `json:"compactions"` // oldest first
}

// ContextOutput is the result of a call.
type ContextOutput struct {
	ID     string `json:"id"` // see [events.ToolFinished.OutputID]
	Title  string `json:"title"`
	Tokens int    `json:"tokens"`
}

// Compaction is what one [events.ContextCompacted] took out of the window.
type Compaction struct {
	Seq      uint64          `json:"seq"`
	Time     time.Time       `json:"time"`
	Reason   string          `json:"reason"`
	Freed    int             `json:"freed"`
	Messages int             `json:"messages"` // that a summary replaced
	Outputs  []ContextOutput `json:"outputs"`
}

// IsSummary reports whether it did more than drop outputs.
func (c Compaction) IsSummary() bool { return c.Reason != events.CompactedOutputs }
