package display

import (
	"cmp"

	"github.com/kamaji/kamaji/events"
)

// Kind tells what an entry is.
type Kind int

// The kinds of entry.
const (
	Prompt Kind = iota
	Reply
	Thought
	ToolCall
	Notice // Kamaji wrote to the model
	Note
	Ending  // the turn was interrupted
	Problem // the turn failed, or the front end did
)

// Entry is one item of a conversation.
type Entry struct {
	Kind   Kind
	Agent  string
	Seq    uint64 // of its event or, for a draft, of the last one before it
	Text   string
	Detail string // of a notice or a note: what the model was given
	Images []events.Image
	Call   *Call
	// Undelivered is set on steering that the model has not yet seen.
	Undelivered bool
	// Withdrawn is set on steering that an interrupt took back.
	Withdrawn bool
	// Turn is the first event of the turn that a prompt began. It is zero for steering.
	Turn      uint64
	PlanFirst bool // of that turn
	// Interim is set on a reply that comes with calls, and so is not the turn's answer.
	Interim bool

	draft *draft
}

// Change is what one event did to an entry, for a front end that prints and cannot redraw.
type Change struct {
	*Entry
	Owner *Agent
	Step  Step
}

// Step tells whether an entry is new, or else what has happened to its call.
type Step int

// The steps.
const (
	Added Step = iota
	Asked
	Decided
	Started
	Planned
	Finished
)

// IsDraft reports whether a model is still writing it. Its text then only grows.
func (e *Entry) IsDraft() bool { return e.draft != nil }

// Final reports whether it can no longer change, so that its layout may be kept.
func (e *Entry) Final() bool {
	return !e.IsDraft() && !e.Undelivered && (e.Call == nil || e.Call.Result != nil)
}

// ByAgent reports whether it is the model's doing.
func (e *Entry) ByAgent() bool {
	return e.Kind == Reply || e.Kind == Thought || e.Kind == ToolCall && !e.Call.Direct
}

// Source is the entry's text as it was written, for the clipboard.
func (e *Entry) Source() string {
	switch {
	case e.Call == nil:
		return cmp.Or(e.Detail, e.Text)
	case e.Call.Result == nil:
		return cmp.Or(e.Call.Plan.Effects.Command, string(e.Call.Input))
	}
	return cmp.Or(e.Call.Plan.Effects.Command, e.Call.Result.Diff, e.Call.Result.Output)
}
