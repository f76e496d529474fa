// Package models is the one interface to every model provider, and the
// provider-neutral history that is sent through it.
package models

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
)

// Model serves one session, a request at a time, and may keep what it encoded
// for one request to use in the next.
type Model interface {
	Info() Info
	// Reply makes one attempt, and returns a whole reply or an error: the caller
	// retries. An error that is not a [*Failure] counts as permanent. Calls may
	// lack ids or repeat them, but the Input of each is a JSON object.
	Reply(ctx context.Context, request Request, stream func(Delta)) (events.ModelReplied, error)
}

// Opener returns the model that a name such as "ollama/qwen3" stands for, or,
// for an empty name, the first that is available. Its errors tell the user what to do.
type Opener func(ctx context.Context, name string) (Model, error)

// Info describes a model.
type Info struct {
	Name    string // with its provider, as an [Opener] takes it
	Window  int    // in tokens
	Priced  bool   // its replies carry a cost
	Paid    bool   // a request may cost money, as any may that leaves this machine; see Priced for whether the cost is known
	Patches bool   // it was trained to edit with apply_patch
	// Small is set for a model of so few parameters that it needs a short prompt and few tools.
	Small bool
}

// Request is all that a model is sent.
type Request struct {
	Session string // lets a provider route requests to one cache
	System  string
	Tools   []events.ToolSchema
	// Messages never change, so a pointer that was in an earlier request stands
	// for the same content. Every call is followed by its result.
	Messages []*Message
	Effort   string // of reasoning; empty for the model's default
	// AnswersInJSON is set when a reply of bare JSON is more likely the answer than a call.
	AnswersInJSON bool
	// Blob loads an image.
	Blob func(ctx context.Context, hash string) ([]byte, error) `json:"-"`
}

// Role tells who a message is from.
type Role string

// The roles.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Message is one entry in a history. Its text may be empty, and two messages in
// a row may have one role.
type Message struct {
	Role   Role
	Seq    uint64 // of the event that it came from
	Text   string
	Images []events.Image

	// Notice is set on a user's message that is Kamaji's own words.
	Notice bool

	// Of an assistant. Reasoning and Opaque are set only for the model that made them.
	Reasoning string
	Opaque    json.RawMessage
	Calls     []events.Call

	// Of a tool.
	Answers events.Call
	Failed  bool
}

// Delta is a piece of a reply that is being written.
type Delta struct {
	Text      string
	Reasoning bool
}

// Failure is a failed request, and what can be done about it.
type Failure struct {
	Kind       events.FailureKind
	Message    string        // names the cause and, if a person must act, the remedy
	RetryAfter time.Duration // what the provider asked for, if anything
	// Unavailable is set if the model is down or out of quota. It is not set for a fault of the request or the key.
	Unavailable bool
	// Stalled is set if the server sent nothing until the timeout, which makes another attempt costly.
	Stalled bool
}

func (f *Failure) Error() string { return f.Message }

// NewCall makes a call from arguments as a model wrote them. Arguments that are
// not a whole JSON object are never repaired: a cut-off command means something else.
func NewCall(id, name, arguments string) events.Call {
	call := events.Call{ID: id, Name: name, Input: json.RawMessage("{}")}
	trimmed := strings.ToValidUTF8(strings.TrimSpace(arguments), "\uFFFD")
	var compact bytes.Buffer
	switch {
	case trimmed == "" || trimmed == "null":
	case trimmed[0] == '{' && json.Compact(&compact, []byte(trimmed)) == nil:
		call.Input = compact.Bytes()
	default:
		call.Malformed = trimmed
	}
	return call
}
