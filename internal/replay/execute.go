package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/history"
)

// Stage is a whole Kamaji with a ledger of its own, and Prompter for its model.
type Stage struct {
	Bus      *bus.Bus
	Ledger   *ledger.Ledger
	Prompter *Prompter
	Scratch  *history.Scratch
	// Origin is the workspace whose lasting rules hold, and Rights are today's.
	Origin string
	Rights events.Rights
}

// Verdict is how running a recording again went.
type Verdict struct {
	Calls int `json:"calls"` // that gave the recorded result
	// Guessed is set if the files of the session's start were not on record.
	Guessed     bool         `json:"guessed,omitempty"`
	Difference  *Difference  `json:"difference"` // the first of Differences
	Differences []Difference `json:"differences,omitempty"`
}

// Denied reports whether today's permissions stopped the replay.
func (v *Verdict) Denied() bool {
	return len(v.Differences) > 0 && v.Differences[len(v.Differences)-1].Denied
}

func (v *Verdict) add(difference *Difference) {
	v.Difference, v.Differences = cmp.Or(v.Difference, difference), append(v.Differences, *difference)
}

// actor stands in for a recorded session.
type actor struct {
	id        string
	recorded  events.SessionStarted
	workspace string
	window    int
	thinks    bool   // in this turn
	client    string // whose calls this turn makes
	calls     map[string]events.Call
	starts    map[string]events.ToolStarted
	cutOff    bool // its turn was interrupted
	read      ledger.Position
	turns     int
	copiedBy  *actor // its parent, if it works in a copy
}

type execution struct {
	Stage
	recording Recording
	actors    map[string]*actor
	verdict   Verdict
	commits   map[string]string // those that were made again, to the recorded ones
}

// Execute makes each call that ran again, one at a time in the order of their
// results, and lists those that differ. A denial ends it, since all that follows would
// differ. Children get copies and are merged as they
// were. Nothing of the recording's approvals is used.
func Execute(ctx context.Context, stage Stage, recording Recording) (Verdict, error) {
	e := execution{Stage: stage, recording: recording, actors: map[string]*actor{}, commits: map[string]string{}, verdict: Verdict{Guessed: stage.Scratch.Guessed}}
	for index := 0; index < len(recording.Events) && !e.verdict.Denied(); index++ {
		if err := e.take(ctx, index); err != nil {
			return e.verdict, err
		}
	}
	return e.verdict, nil
}

func (e *execution) take(ctx context.Context, index int) error {
	event := e.recording.Events[index]
	a := e.actors[event.Session]
	if start, ok := event.Data.(events.SessionStarted); ok {
		return e.cast(ctx, event.Session, start)
	} else if a == nil {
		return fmt.Errorf("session %s has no start", event.Session)
	}
	switch data := event.Data.(type) {
	case events.TurnStarted:
		a.client = data.Client
		if a.thinks, a.cutOff = data.Goal == events.GoalAnswer, false; a.recorded.Parent == "" {
			return e.Scratch.CatchUp(ctx, index)
		}
		if a.turns++; a.turns > 1 && a.copiedBy != nil { // it was sent back after a conflict
			return e.copy(ctx, a, true)
		}
	case events.TurnInterrupted:
		a.cutOff = true
	case events.ContextSet:
		a.window = data.Window
	case events.ModelReplied:
		a.hear(data.Calls)
	case events.ToolRequested:
		a.hear(data.Calls)
	case events.ToolStarted:
		a.starts[data.Call] = data
	case events.ToolFinished:
		return e.finish(ctx, a, event, data)
	}
	return nil
}

func (a *actor) hear(calls []events.Call) {
	for _, call := range calls {
		a.calls[call.ID] = call
	}
}

func (e *execution) cast(ctx context.Context, session string, start events.SessionStarted) (err error) {
	a := &actor{
		id: uuid.NewString(), recorded: start, workspace: e.Scratch.Workspace,
		calls: map[string]events.Call{}, starts: map[string]events.ToolStarted{},
	}
	e.actors[session] = a
	if parent := e.actors[start.Parent]; parent != nil {
		if a.workspace = parent.workspace; start.Workspace != parent.recorded.Workspace {
			a.copiedBy = parent
			err = e.copy(ctx, a, false)
		}
	}
	return err
}

func (e *execution) copy(ctx context.Context, child *actor, renew bool) error {
	copied, err := protocol.CopyWorkspace.Call(ctx, e.Bus, protocol.CopyRequest{
		Workspace: child.copiedBy.workspace, Child: child.id, Renew: renew, Project: e.Origin,
	})
	child.workspace = copied.Path
	return err
}

// finish passes over a call that never ran, and one whose outcome is no one's to
// repeat: it was cut off, or it asked a person, another agent or another program,
// which a scratch copy cannot contain.
func (e *execution) finish(ctx context.Context, a *actor, event events.Event, recorded events.ToolFinished) error {
	start, ran := a.starts[recorded.Call]
	switch child := e.actors[recorded.MergedFrom]; {
	case child != nil:
		return e.merge(ctx, a, child, event, start)
	case !ran, len(start.Hosted) > 0, start.Effects.External, recorded.Status == events.StatusUnknown, a.cutOff && recorded.Status != events.StatusOK:
		return e.Scratch.Adopt(ctx, a.workspace, recorded.Changes)
	}
	call := a.calls[recorded.Call]
	if start.Tool == protocol.ToolCheck {
		// The call may name no command, and today's settings another.
		var in protocol.CheckInput
		if _ = json.Unmarshal(call.Input, &in); in.Original { // it ran in a copy that only its turn could make
			return nil
		}
		call = protocol.CheckCall(protocol.CheckInput{Command: start.Effects.Command, Unsandboxed: start.Effects.Unsandboxed})
		call.ID = recorded.Call
	}
	now, err := e.call(ctx, a, call)
	if err != nil {
		return err
	}
	was, err := whole(ctx, recorded, e.recording.Blob)
	if err != nil {
		return err
	}
	is, err := whole(ctx, now, e.Ledger.Blob)
	if err != nil {
		return err
	}
	for i, commit := range now.Head.Via[:min(len(now.Head.Via), len(recorded.Head.Via))] {
		e.commits[commit] = recorded.Head.Via[i]
	}
	is = withCommits(is, e.commits)
	if difference := differenceOf(event, start.Title, steady(recorded, was, a.recorded.Workspace, a.recorded.Origin), steady(now, is, a.workspace, e.Origin)); difference == nil {
		e.verdict.Calls++
	} else {
		difference.Denied = now.Status == events.StatusDenied
		e.verdict.add(difference)
	}
	return nil
}

func whole(ctx context.Context, result events.ToolFinished, blob func(context.Context, string) ([]byte, error)) (string, error) {
	if result.Full.Hash == "" {
		return result.Output, nil
	}
	body, err := blob(ctx, result.Full.Hash)
	return string(body), err
}

func (e *execution) merge(ctx context.Context, parent, child *actor, event events.Event, start events.ToolStarted) error {
	var order protocol.ManagerInput
	partial := start.Tool == protocol.ToolManager && json.Unmarshal(start.Hosted, &order) == nil && order.Action == protocol.ManagerMerge
	call := protocol.CallRef{Session: parent.id, Call: child.id}
	merged, err := protocol.MergeCopy.Call(ctx, e.Bus, protocol.CopyRequest{CallRef: call, Workspace: parent.workspace, Child: child.id, Partial: partial})
	if len(merged.Conflicts) > 0 && !partial {
		e.verdict.add(differenceOf(event, start.Title, "merged\n", "conflict in "+strings.Join(merged.Conflicts, ", ")+"\n"))
	}
	return err
}

// call makes a turn of one call, through the loop, the policy and the workers.
func (e *execution) call(ctx context.Context, a *actor, call events.Call) (result events.ToolFinished, _ error) {
	places := map[string]string{e.Origin: e.Scratch.Workspace}
	for _, other := range e.actors {
		places[other.recorded.Workspace] = other.workspace
	}
	if origin := a.recorded.Origin; origin != "" { // in a copy, the original's path meant the copy
		places[origin] = a.workspace
	}
	call.Input = relocate(call.Input, places)
	request := protocol.TurnRequest{
		Session: a.id, Workspace: a.workspace, Origin: e.Origin, Settings: events.Settings{Rights: e.Rights},
		Goal: events.GoalCalls, Calls: []events.Call{call}, Client: a.client,
	}
	if a.thinks {
		request.Goal, request.Settings.Model, request.Message.Text, request.Calls = events.GoalAnswer, modelName(a.window), "Go on.", nil
		e.Prompter.swap(call)
	}
	outcome, err := protocol.RunTurn.Call(ctx, e.Bus, request)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return result, err
	}
	err = e.Ledger.Read(ctx, ledger.Session(a.id).After(a.read), func(commit ledger.Commit) error {
		for _, event := range commit.Events {
			if finished, ok := event.Data.(events.ToolFinished); ok && result.Call == "" {
				result = finished
			}
		}
		a.read = commit.Position
		return nil
	})
	if err == nil && result.Call == "" {
		err = fmt.Errorf("%s could not be called again: %s", call.Name, outcome.Message)
	}
	return result, err
}
