package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/worktree"
)

// NewSession returns a session that has no events yet.
func (a *App) NewSession() ledger.Summary {
	id := uuid.NewString()
	return ledger.Summary{ID: id, Root: id, Workspace: a.Config.Workspace, Status: ledger.Idle}
}

// TopLevel finds a session that a user can add to: one that is no agent's child.
func (a *App) TopLevel(ctx context.Context, name string) (ledger.Summary, error) {
	session, err := a.Ledger.Find(ctx, name, a.Config.Workspace)
	if err == nil && session.Parent != nil {
		err = bus.Invalid("session %s is a child agent's; name its top-level session, %s", session.ID, session.Root)
	}
	return session, err
}

// NewestConversation skips calls made by hand, workflows and side questions.
func (a *App) NewestConversation(ctx context.Context) (ledger.Summary, error) {
	session, found, err := a.Ledger.Newest(ctx, a.Config.Workspace, func(s ledger.Summary) bool { return s.Kind == events.KindChat })
	if err == nil && !found {
		err = bus.Invalid("there is no conversation in %s to continue; start one with `kamaji run PROMPT`", a.Config.Workspace)
	}
	return session, err
}

// InThisTree returns the session in which a conversation goes on in this working tree.
// If its folder has another path here, that is a fork, since a session's rights are
// tied to its path. The fork is made once.
func (a *App) InThisTree(ctx context.Context, session ledger.Summary) (ledger.Summary, error) {
	if session.Workspace == a.Config.Workspace || a.Config.Remote {
		return session, nil
	}
	related, err := a.Ledger.Related(ctx, a.Config.Workspace)
	for _, later := range slices.Backward(related) {
		if later.MovedFrom == session.ID && later.SameTree {
			session = later.Summary
		}
	}
	here, unrelated := session.FolderIn(ctx, a.Config.Workspace)
	if err = cmp.Or(err, unrelated); err != nil {
		return session, err
	}
	if _, err := os.Stat(here); err != nil {
		return session, bus.Invalid("session %s worked in a folder that is not here (%w); make it, or start a new session", session.ID, err)
	}
	if here == session.Workspace {
		return session, nil
	}
	fork, err := a.History.Move(ctx, session, here)
	if err != nil {
		return session, err
	}
	return a.Ledger.Find(ctx, fork.Session, here)
}

// ToResume finds the top of a named session's tree. With no name it finds the
// workspace's newest interrupted session, or else its newest.
func (a *App) ToResume(ctx context.Context, name string) (ledger.Summary, error) {
	if name == "" {
		session, found, err := a.Ledger.Newest(ctx, a.Config.Workspace, func(s ledger.Summary) bool {
			return s.Status == ledger.Interrupted && s.Workspace == a.Config.Workspace
		})
		if found || err != nil {
			return session, err
		}
		name = ledger.Last
	}
	session, err := a.Ledger.Find(ctx, name, a.Config.Workspace)
	if err == nil && strings.EqualFold(name, ledger.Last) && session.Workspace != a.Config.Workspace {
		err = bus.Invalid("the last session belongs to %s; resume it from there, or add to it with --continue", session.Workspace)
	}
	if err != nil || session.Parent == nil {
		return session, err
	}
	return a.Ledger.Find(ctx, session.Root, a.Config.Workspace)
}

// Turn returns a request for a turn with the settings in force. A session that
// exists keeps its persona and model, unless a flag names another or, for the
// model, the environment does.
func (a *App) Turn(session ledger.Summary, goal events.Goal) protocol.TurnRequest {
	c := a.Config
	request := protocol.TurnRequest{
		Session: session.ID, Workspace: c.Workspace, Place: worktree.PlaceOf(c.Workspace), Goal: goal, Agent: c.Agent, Settings: c.TurnSettings(),
		ProfileChosen: c.FromFlag("profile"),
	}
	if c.Remote && session.Events > 0 {
		request.Workspace = session.Workspace // its worker is there, wherever the user is
	}
	if session.Events > 0 && c.FromFile("agent") {
		request.Agent = ""
	}
	if session.Model != "" && c.FromFile("model") {
		request.Settings.Model = ""
	}
	return request
}

// Resume returns a request to finish a session's open turn.
func (a *App) Resume(session string) protocol.TurnRequest {
	return protocol.TurnRequest{Session: session, Workspace: a.Config.Workspace, Resume: true, Settings: a.Config.TurnSettings()}
}

// CallByHand makes a call from what a person typed: a JSON object, or one of the
// tool's text forms.
func CallByHand(name, input string) (events.Call, error) {
	if !utf8.ValidString(input) {
		return events.Call{}, errors.New("the input is not UTF-8 text; convert it, for example with iconv")
	}
	quoted, err := json.Marshal(input)
	return events.Call{Name: name, Input: quoted}, err
}
