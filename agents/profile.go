package agents

import (
	"context"
	"errors"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/permissions/rule"
)

// keepRights holds a new turn to the limits that its session had, but for those that
// the user has lifted.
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
	start.standing.Rights, start.standing.ReadOnly = turn.Settings.Rights, turn.ReadOnly
}

// tighten changes the session's profile, unless the new one allows all that the old one does.
func (d *driver) tighten(ctx context.Context, profile string) {
	if !rule.Tightens(d.state.Turn.Settings.Rights.Profile, profile) {
		return
	}
	changed := events.ProfileChanged{Profile: profile, Permissions: "Profile: " + profile + "."}
	if d.state.Turn.Open {
		standing := standingOf(d.state.Session, d.state.Turn.TurnStarted, d.tree.granted())
		standing.Rights.Profile = profile
		if rights, err := d.describeRights(ctx, standing); err == nil { // the change must hold even with no worker to ask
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
		// This wakes a child that waits for an answer. Every child also looks before each call.
		d.background(func() {
			<-c.begun
			_, _ = d.service.control(ctx, protocol.ControlRequest{Session: c.request.Session, Profile: profile}) // it may have ended
		})
	}
}

// followProfile tightens a child's profile once the top-level session's has been.
func (d *driver) followProfile(ctx context.Context) {
	if d.session != d.tree.root && d.state.Turn.Open {
		d.tighten(ctx, with(d.tree, func(t *loop.Tree) string { return t.Rights.Profile }))
	}
}

// tightenIdle records a stricter profile in a session that no process is running.
func (s *service) tightenIdle(ctx context.Context, request protocol.ControlRequest) (bool, error) {
	s.claiming.Lock()
	defer s.claiming.Unlock()
	ctx = context.WithoutCancel(ctx)
	d, err := s.open(ctx, newTree(s.Ledger, request.Session), request.Session)
	if errors.Is(err, ledger.ErrBusy) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer d.close()
	if d.state.Turn.Seq > 0 {
		d.tighten(ctx, request.Profile)
		d.commit(ctx)
	}
	return d.fault == nil, d.fault
}
