// Package replay runs the calls of a recorded session again, and compares the results.
package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/history"
)

// Setup is a whole Kamaji with a ledger of its own, and ScriptedModel for its model.
type Setup struct {
	Client        *client.Client
	Bus           *bus.Bus
	Ledger        *ledger.Ledger
	ScriptedModel *ScriptedModel
	Scratch       *history.Scratch
	// Origin is the workspace whose stored rules apply, and Rights are today's.
	Origin string
	Rights events.Rights
}

// Verdict is how running a recording again went.
type Verdict struct {
	Calls           int          `json:"calls"` // that gave the recorded result
	history.Guesses              // about the session's start
	Difference      *Difference  `json:"difference"` // the first of Differences
	Differences     []Difference `json:"differences,omitempty"`
}

// Denied reports whether today's permissions stopped the replay.
func (v *Verdict) Denied() bool {
	return len(v.Differences) > 0 && v.Differences[len(v.Differences)-1].Denied
}

func (v *Verdict) add(difference *Difference) {
	v.Difference, v.Differences = cmp.Or(v.Difference, difference), append(v.Differences, *difference)
}

// replica stands in for a recorded session.
type replica struct {
	id          string
	recorded    events.SessionStarted
	top         string // of the working tree that it was recorded in, if that is known
	workspace   string
	window      int
	hasModel    bool   // in this turn
	client      string // whose calls this turn makes
	calls       map[string]events.Call
	starts      map[string]events.ToolStarted
	interrupted bool // its turn was interrupted
	read        ledger.Position
	turns       int
	checksMerge bool     // it ran the check of an acceptance, on files that only that had
	copiedBy    *replica // its parent, if it works in a copy
}

type execution struct {
	Setup
	id        string // owns the children's copies
	recording client.Recording
	sessions  map[string]*replica
	verdict   Verdict

	recordedText, nowText *history.Bodies
	outputs               outputFiles
	outputIDs             []string // each recorded one, then the one that it has now
	jobs                  jobs
	jobsWrote             bool      // and no call has reported that yet
	recordedEnd, ended    time.Time // of the latest call
}

// Execute makes each call that ran again, one at a time in the order of their
// results, and lists those that differ. A denial ends it, since all that follows would
// differ. Children get copies and are merged as they
// were. Nothing of the recording's approvals is used.
func Execute(ctx context.Context, setup Setup, recording client.Recording) (Verdict, error) {
	e := execution{
		Setup: setup, id: uuid.NewString(), recording: recording, sessions: map[string]*replica{},
		verdict: Verdict{Guesses: setup.Scratch.Guesses},
	}
	e.recordedText, e.nowText = history.NewBodies(recording.Blob), history.NewBodies(setup.Ledger.Blob)
	defer func() {
		request := protocol.CopyRequest{CallRef: protocol.CallRef{Session: e.id}, Workspace: setup.Scratch.Workspace}
		_, _ = protocol.RemoveCopies.Call(context.WithoutCancel(ctx), setup.Bus, request) // the verdict stands all the same
	}()
	for index := 0; index < len(recording.Events) && !e.verdict.Denied(); index++ {
		if err := e.take(ctx, index); err != nil {
			return e.verdict, err
		}
	}
	return e.verdict, nil
}

func (e *execution) take(ctx context.Context, index int) error {
	event := e.recording.Events[index]
	e.recordedText.Add(event)
	a := e.sessions[event.Session]
	if start, ok := event.Data.(events.SessionStarted); ok {
		return e.startSession(ctx, event.Session, start)
	} else if a == nil {
		return fmt.Errorf("session %s has no start", event.Session)
	} else if a.checksMerge {
		return nil
	}
	switch data := event.Data.(type) {
	case events.TurnStarted:
		a.client = data.Client
		a.hasModel, a.interrupted = data.Goal == events.GoalAnswer, false
		if a.recorded.Parent == "" {
			return e.Scratch.CatchUp(ctx, index)
		}
		a.turns++
		if a.turns > 1 && a.copiedBy != nil { // it was sent back after a conflict
			return e.copy(ctx, a, true)
		}
	case events.TurnInterrupted:
		a.interrupted = true
	case events.ContextSet:
		a.window = data.Window
	case events.ModelReplied:
		a.addCalls(data.Calls)
	case events.ToolRequested:
		a.addCalls(data.Calls)
	case events.ToolStarted:
		a.starts[data.Call] = data
	case events.HookFinished:
		if data.NewCall != nil {
			a.calls[data.Call] = events.Call{ID: data.Call, Name: data.NewCall.Name, Input: data.NewCall.Input}
		}
		return e.Scratch.Adopt(ctx, a.workspace, data.Changes)
	case events.ToolFinished:
		return e.finish(ctx, a, event, data)
	}
	return nil
}

func (a *replica) addCalls(calls []events.Call) {
	for _, call := range calls {
		a.calls[call.ID] = call
	}
}

func (e *execution) startSession(ctx context.Context, session string, start events.SessionStarted) (err error) {
	a := &replica{
		id: uuid.NewString(), recorded: start, workspace: e.Scratch.Workspace,
		calls: map[string]events.Call{}, starts: map[string]events.ToolStarted{},
	}
	e.sessions[session], a.top = a, start.Place.Top(start.Workspace)
	a.checksMerge = start.Parent != "" && start.Kind == events.KindTool
	if parent := e.sessions[start.Parent]; parent != nil && !a.checksMerge {
		a.top = parent.top
		a.workspace = parent.workspace
		if start.Workspace != parent.recorded.Workspace {
			a.copiedBy = parent
			err = e.copy(ctx, a, false)
		}
	}
	return err
}

func (e *execution) copy(ctx context.Context, child *replica, renew bool) error {
	copied, err := protocol.CopyWorkspace.Call(ctx, e.Bus, protocol.CopyRequest{
		CallRef: protocol.CallRef{Session: e.id}, Workspace: child.copiedBy.workspace, Child: child.id, Renew: renew, Project: e.Origin,
	})
	child.workspace = copied.Path
	return err
}

// finish passes over a call that never ran, and one whose outcome is no one's to
// repeat: it was cut off, or it asked a person, another agent or another program,
// which a scratch copy cannot contain.
func (e *execution) finish(ctx context.Context, a *replica, event events.Event, recorded events.ToolFinished) error {
	start, ran := a.starts[recorded.Call]
	switch child := e.sessions[recorded.MergedFrom]; {
	case child != nil:
		return e.merge(ctx, a, child, event, start)
	case !ran, len(start.Hosted) > 0, start.Effects.External, recorded.Status == events.StatusUnknown,
		a.interrupted && recorded.Status != events.StatusOK:
		return e.Scratch.Adopt(ctx, a.workspace, recorded.Changes)
	}
	call := a.calls[recorded.Call]
	if start.Tool == protocol.ToolCheck {
		// The call may name no command, and today's settings another.
		var in protocol.CheckInput
		_ = json.Unmarshal(call.Input, &in)
		if in.Original { // it ran in a copy that only its turn could make
			return nil
		}
		call = protocol.CheckCall(protocol.CheckInput{Command: start.Effects.Command, Unsandboxed: start.Effects.Unsandboxed})
		call.ID = recorded.Call
	}
	e.waitAsRecorded(ctx, event.Time.Add(-time.Duration(recorded.DurationMS)*time.Millisecond))
	diff, denied, err := e.repeat(ctx, a, call, recorded)
	e.recordedEnd, e.ended = event.Time, time.Now()
	switch {
	case err != nil:
	case diff == "":
		e.verdict.Calls++
	default:
		difference := differenceOf(event, start.Title, diff)
		difference.Denied = denied
		e.verdict.add(difference)
	}
	return err
}

// waitAsRecorded gives running jobs the time that they had before a call, as a server needs to start.
func (e *execution) waitAsRecorded(ctx context.Context, start time.Time) {
	const longestPause = 5 * time.Second
	if e.jobs.anyRunning() {
		select {
		case <-ctx.Done():
		case <-time.After(min(start.Sub(e.recordedEnd), longestPause) - time.Since(e.ended)):
		}
	}
}

func (e *execution) merge(ctx context.Context, parent, child *replica, event events.Event, start events.ToolStarted) error {
	var order protocol.ManagerInput
	partial := start.Tool == protocol.ToolManager && json.Unmarshal(start.Hosted, &order) == nil && order.Action == protocol.ManagerMerge
	call := protocol.CallRef{Session: parent.id, Call: child.id}
	merged, err := protocol.MergeCopy.Call(ctx, e.Bus, protocol.CopyRequest{
		CallRef: call, Workspace: parent.workspace, Child: child.id, Partial: partial,
	})
	if len(merged.Conflicts) > 0 && !partial {
		e.verdict.add(differenceOf(event, start.Title, diffOf("", "merged\n", "conflict in "+strings.Join(merged.Conflicts, ", ")+"\n")))
	}
	return err
}
