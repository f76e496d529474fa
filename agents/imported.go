package agents

import (
	"slices"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
)

// Anyone can write an export, so what an import brought grants nothing: its turn
// goes on with today's rights at most, and nothing that it had begun is carried out.

const importedChild = "This agent's work came with an import, so it was not continued, and what it did in a private copy was not merged. " +
	"Look at the files, and give the task again if it is still needed."

var importedCall = events.ToolFinished{
	Status: events.StatusUnknown,
	Output: "This call had started where the session was recorded, so its outcome is unknown. It was not run here. Check before you repeat it.",
}

// turnImported reports whether the latest turn began in another ledger.
func (d *driver) turnImported() bool {
	return d.state.Turn.Seq > 0 && d.Ledger.WasImported(d.session, d.state.Turn.Seq)
}

// resumption returns the event with which a request takes up the open turn.
func (d *driver) resumption(request protocol.TurnRequest) (events.TurnResumed, error) {
	switch workspace := d.state.Session.Workspace; {
	case !d.turnImported():
		return events.TurnResumed{Rights: withDenials(d.state.Turn.Settings.Rights, request.Settings.Rights.Deny), Ticket: request.Ticket}, nil
	case workspace != request.Workspace:
		return events.TurnResumed{}, bus.Invalid("session %s was imported, and belongs to %s; resume it from there, or go on here with `kamaji fork`", d.session, workspace)
	}
	rights := rule.Reopen(d.state.Turn.Settings.Rights, request.Settings.Rights, request.ProfileChosen)
	return events.TurnResumed{Rights: &rights, Ticket: request.Ticket}, nil
}

// withDenials adds today's deny rules to a turn's rights. It returns nil if none is new.
func withDenials(recorded events.Rights, today []string) *events.Rights {
	added := slices.DeleteFunc(slices.Clone(today), func(denied string) bool { return slices.Contains(recorded.Deny, denied) })
	if len(added) == 0 {
		return nil
	}
	recorded.Deny = slices.Concat(recorded.Deny, added)
	return &recorded
}

// withoutImportedGrants returns an event as the tree is to see it.
func (t *tree) withoutImportedGrants(event events.Event) events.Event {
	if decided, ok := event.Data.(events.PermissionDecided); ok && len(decided.Grants) > 0 && t.ledger.WasImported(event.Session, event.Seq) {
		decided.Grants = nil
		event.Data = decided
	}
	return event
}
