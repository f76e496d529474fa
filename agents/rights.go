package agents

import (
	"context"
	"slices"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
)

// keepRights keeps a session's earlier restrictions in a new turn, except those that the user has lifted.
func (d *driver) keepRights(start *turnStart) {
	if d.state.Turn.Seq == 0 {
		return
	}
	turn := &start.turn
	turn.Settings.Rights = rule.Reopen(d.state.Turn.Settings.Rights, start.Settings.Rights, start.ProfileChosen)
	turn.KeptProfile = turn.Settings.Rights.Profile != start.Settings.Rights.Profile
	if d.state.Session.Kind == events.KindAside && !start.ProfileChosen {
		turn.ReadOnly = true
	}
	start.access.Rights, start.access.ReadOnly = turn.Settings.Rights, turn.ReadOnly
}

// tighten changes the session's profile, unless the new one allows all that the old one does.
func (d *driver) tighten(ctx context.Context, profile string) {
	if !rule.Tightens(d.state.Turn.Settings.Rights.Profile, profile) {
		return
	}
	changed := events.ProfileChanged{Profile: profile, Permissions: "Profile: " + profile + "."}
	if d.state.Turn.Open {
		access := accessOf(d.state.Session, d.state.Turn.TurnStarted, d.tree.granted())
		access.Rights.Profile = profile
		if rights, err := d.describeRights(ctx, access); err == nil { // the change must hold even with no worker to ask
			changed.Permissions = rights.String()
		}
	}
	for _, call := range d.state.Turn.Calls {
		if withdraw := d.asking[call.ID]; withdraw != nil && call.Phase == loop.Asked {
			withdraw()
			delete(d.awaited, awaitedCall{call.ID, loop.Asked})
		}
	}
	d.stage(changed)
	for _, c := range d.children {
		// This wakes a child that waits for an answer. Every child also checks before each call.
		d.effects.Go(func() {
			<-c.begun
			_, _ = d.Service.control(ctx, protocol.ControlRequest{Session: c.request.Session, Profile: profile}) // it may have ended
		})
	}
}

// followProfile tightens a child's profile once the top-level session's has been.
func (d *driver) followProfile(ctx context.Context) {
	if d.session != d.tree.root && d.state.Turn.Open && d.state.Turn.Goal != events.GoalCheck { // that has the user's rights
		d.tighten(ctx, with(d.tree, func(t *loop.Tree) string { return t.Rights.Profile }))
	}
}

// Anyone can write an export, so an import grants nothing. Its turn continues with the current rights at most, and
// nothing that it had started is run.

const importedChild = "This agent's work came with an import, so it was not continued, and what it did in a private copy was not merged. " +
	"Look at the files, and give the task again if it is still needed."

var importedCall = events.ToolFinished{
	Status: events.StatusUnknown,
	Output: "This call had started where the session was recorded, so its outcome is unknown. It was not run here. " +
		"Check before you repeat it.",
}

func (d *driver) turnImported() bool {
	return d.state.Turn.Seq > 0 && d.Ledger.WasImported(d.session, d.state.Turn.Seq)
}

func (d *driver) resumption(request protocol.TurnRequest) (events.TurnResumed, error) {
	recorded, current := d.state.Turn.Settings.Rights, request.Settings.Rights
	switch workspace := userWorkspace(d.state.Session); {
	case !d.turnImported():
		return events.TurnResumed{Rights: withDenials(recorded, current.Deny), Ticket: request.Ticket}, nil
	case workspace != request.Workspace:
		return events.TurnResumed{}, bus.Invalid(
			"session %s was imported, and belongs to %s; resume it from there, or continue here with `kamaji fork`", d.session, workspace)
	}
	return events.TurnResumed{
		Rights: new(rule.Reopen(recorded, current, request.ProfileChosen)), Ticket: request.Ticket,
		Fallback: new(append([]string{}, request.Settings.Fallback...)), // nil would be stored as no change
	}, nil
}

// withDenials adds the current deny rules to a turn's rights. It returns nil if none is new.
func withDenials(recorded events.Rights, current []string) *events.Rights {
	added := slices.DeleteFunc(slices.Clone(current), func(denied string) bool { return slices.Contains(recorded.Deny, denied) })
	if len(added) == 0 {
		return nil
	}
	recorded.Deny = slices.Concat(recorded.Deny, added)
	return &recorded
}

func (t *tree) withoutImportedGrants(event events.Event) events.Event {
	decided, ok := event.Data.(events.PermissionDecided)
	if ok && len(decided.Grants) > 0 && t.ledger.WasImported(event.Session, event.Seq) {
		decided.Grants = nil
		event.Data = decided
	}
	return event
}
