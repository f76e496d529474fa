// Package display folds one tree's events, and its live text, into what a
// front end shows: the agents, and what each has said and done.
package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

// Tree is a top-level session and its descendants.
type Tree struct {
	Root    *Agent
	Inbox   protocol.Inbox
	Spend   events.Spend
	Changed []string // files, in the order of their first change
	Tools   map[string]Usage
	Grants  []string // rules that were allowed for the session

	agents    map[string]*Agent
	originals map[string]events.FileState // of the changed files
}

// Usage counts the calls of a tool that were started.
type Usage struct{ Running, Done int }

// Agent is one session.
type Agent struct {
	ID       string
	Name     string // of its persona
	Task     string // the first thing that it was asked
	Depth    int
	Children []*Agent
	Entries  []*Entry
	Drafts   []*Entry // replies that are being written; they follow the entries
	Plan     []events.PlanStep
	Seq      uint64

	Settings  events.Settings
	TeamModel string // of later turns, unless their persona has its own
	Window    int    // in tokens
	Used      int    // of the window, by the last request and its reply
	Spend     events.Spend

	Open     bool      // a turn is unfinished
	Began    time.Time // the last turn
	Stopping bool
	Ended    events.Reason

	aside    bool
	inCopy   bool              // it works in a private copy of the workspace
	calls    map[string]*Entry // that have no result yet
	outputs  map[string]*tail  // of calls; nil once a call has its result
	steering []*Entry          // that the model has not yet seen
	settled  uint64            // the last event that ended a reply
}

// NewTree returns a tree with no events.
func NewTree(root string) *Tree {
	t := &Tree{Tools: map[string]Usage{}, agents: map[string]*Agent{}, originals: map[string]events.FileState{}}
	t.Root = t.agent(root)
	return t
}

func (t *Tree) agent(id string) *Agent {
	if t.agents[id] == nil {
		t.agents[id] = &Agent{ID: id, calls: map[string]*Entry{}, outputs: map[string]*tail{}}
	}
	return t.agents[id]
}

// Find returns a session of the tree, or else its root.
func (t *Tree) Find(id string) *Agent { return cmp.Or(t.agents[id], t.Root) }

// Team lists the agents, each after its parent.
func (t *Tree) Team() []*Agent { return t.Root.family(nil) }

func (a *Agent) family(list []*Agent) []*Agent {
	list = append(list, a)
	for _, child := range a.Children {
		list = child.family(list)
	}
	return list
}

// Apply folds in the tree's next event.
func (t *Tree) Apply(event events.Event) {
	a := t.agent(event.Session)
	a.Name, a.Seq = event.Agent, event.Seq
	t.Inbox.Apply(event)
	t.Spend.Count(event.Data)
	a.Spend.Count(event.Data)
	switch data := event.Data.(type) {
	case events.SessionStarted:
		a.aside, a.inCopy = data.Kind == events.KindAside, data.Origin != ""
		t.adopt(a, data)
	case events.FilesChanged:
		if !a.inCopy {
			t.noteChanges(data.Changes)
		}
	case events.FilesUndone:
		t.noteChanges(data.Changes)
	case events.FilesRedone:
		t.noteChanges(data.Changes)
	case events.PermissionDecided:
		t.Grants = append(t.Grants, data.Grants...)
	case events.ToolStarted:
		t.Tools[data.Tool] = Usage{t.Tools[data.Tool].Running + 1, t.Tools[data.Tool].Done}
	case events.ToolFinished:
		if !a.inCopy { // a copy's changes count once they are merged
			t.noteChanges(data.Changes)
		}
		if entry := a.calls[data.Call]; entry != nil && !entry.Call.Started.IsZero() {
			tool := entry.Call.Plan.Tool
			t.Tools[tool] = Usage{t.Tools[tool].Running - 1, t.Tools[tool].Done + 1}
		}
	}
	a.applyNote(event)
	a.applyTurn(event)
	a.applyMessage(event)
	a.applyCall(event)
}

func (t *Tree) adopt(child *Agent, start events.SessionStarted) {
	if parent := t.agents[start.Parent]; parent != nil {
		child.Depth, parent.Children = parent.Depth+1, append(parent.Children, child)
		if entry := parent.calls[start.ParentCall]; entry != nil {
			entry.Call.Child = child
		}
	}
}

// noteChanges takes a file off the list again once it is as it was at first.
func (t *Tree) noteChanges(changes []events.FileChange) {
	for _, change := range changes {
		if cmp.Or(change.After.Kind, change.Before.Kind) == events.Folder {
			continue
		}
		original, listed := t.originals[change.Path]
		switch {
		case !listed:
			t.originals[change.Path], t.Changed = change.Before, append(t.Changed, change.Path)
		case original == change.After:
			delete(t.originals, change.Path)
		}
	}
	if len(t.originals) < len(t.Changed) {
		t.Changed = slices.DeleteFunc(t.Changed, func(path string) bool { _, listed := t.originals[path]; return !listed })
	}
}

func (a *Agent) applyNote(event events.Event) {
	switch data := event.Data.(type) {
	case events.AgentNotified:
		if !a.aside { // a side question's briefing quotes the conversation that is on the screen
			a.add(event, &Entry{Kind: Briefing, Text: data.Text})
		}
	case events.SessionForked:
		a.add(event, &Entry{Kind: Note, Text: fmt.Sprintf("forked from session %s at event %d", text.Head(data.From, 8), data.At)})
	default:
		if note := console.Note(data); note != "" {
			a.add(event, &Entry{Kind: Note, Text: note})
		}
	}
}

func (a *Agent) applyTurn(event events.Event) {
	switch data := event.Data.(type) {
	case events.TurnStarted:
		data.Settings.Model = cmp.Or(data.Settings.Model, a.Settings.Model)
		a.TeamModel = *cmp.Or(data.TeamModel, &data.Settings.Model)
		a.Settings, a.Open, a.Began, a.Stopping = data.Settings, true, event.Time, false
	case events.TurnResumed:
		a.Began, a.Settings.Rights = event.Time, *cmp.Or(data.Rights, &a.Settings.Rights)
		a.settle(event.Seq)
	case events.ProfileChanged:
		a.Settings.Rights.Profile = data.Profile
	case events.WorkflowStarted:
		a.Task = cmp.Or(a.Task, "workflow "+data.Name)
	case events.ContextSet:
		a.Window = data.Window
	case events.ContextCompacted:
		a.Used = 0 // unknown until the next reply
	case events.TurnInterrupted:
		a.Stopping = true
	case events.TurnFinished:
		a.Open, a.Stopping, a.Ended = false, false, data.Reason
		a.settle(event.Seq)
		if data.Reason == events.ReasonCancelled {
			a.add(event, &Entry{Kind: Note, Text: "interrupted"})
		} else if data.Reason != events.ReasonDone {
			a.add(event, &Entry{Kind: Problem, Text: data.Message})
		}
	}
}

func (a *Agent) applyMessage(event events.Event) {
	switch data := event.Data.(type) {
	case events.UserMessage:
		a.Task = cmp.Or(a.Task, data.Text)
		a.add(event, &Entry{Kind: Prompt, Text: data.Text, Images: data.Images, Undelivered: data.Steering})
		if data.Steering {
			a.steering = append(a.steering, a.Entries[len(a.Entries)-1])
		}
	case events.SteeringDelivered:
		for _, entry := range a.steering {
			entry.Undelivered = false
		}
		a.steering = nil
	case events.ModelFailed:
		a.settle(event.Seq)
	case events.ModelReplied:
		a.settle(event.Seq)
		a.Used = data.Usage.InputTokens + data.Usage.OutputTokens
		if data.Reasoning != "" {
			a.add(event, &Entry{Kind: Thought, Text: data.Reasoning})
		}
		if strings.TrimSpace(data.Text) != "" {
			a.add(event, &Entry{Kind: Reply, Text: data.Text})
		}
		a.addCalls(event, data.Calls)
	}
}

func (a *Agent) add(event events.Event, entry *Entry) {
	entry.Agent, entry.Seq = event.Agent, event.Seq
	a.Entries = append(a.Entries, entry)
}

// Tell adds a remark of the front end's own, which is in no ledger.
func (a *Agent) Tell(kind Kind, remark string) {
	a.Entries = append(a.Entries, &Entry{Kind: kind, Text: remark, Seq: a.Seq})
}
