package dashboard

import (
	"context"
	"time"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
)

// profileInForce is that of the running turn or, between turns, of the next.
func (d *dashboard) profileInForce() string {
	if root := d.chat.tree.Root; d.turn != nil && root.Open && root.Seq > d.turn.after {
		return root.Settings.Rights.Profile
	}
	_, settings := d.upcoming()
	return settings.Rights.Profile
}

func (d *dashboard) chooseProfile(typed string) {
	_, settings := d.upcoming()
	d.chooseOption("profile", typed, settings.Rights.Profile, d.setProfile, []option{
		{"read-only", "reads; all else is denied"},
		{"ask", "reads; asks for all else"},
		{"dev", "also edits, and sandboxed commands"},
		{"production", "only what a rule allows"},
		{"unrestricted", "everything, with no sandbox"},
	})
}

// setProfile applies a stricter profile at once, and any other from the next turn.
func (d *dashboard) setProfile(profile string) {
	stricter := rule.Tightens(d.profileInForce(), profile)
	d.choices.profile, d.chat.profileChosen = profile, true
	request := protocol.ControlRequest{Session: d.chat.session.ID, Profile: profile}
	switch t := d.turn; {
	case t != nil && stricter:
		fetch(d, func(ctx context.Context) (bool, error) { return d.controlOnceBegun(ctx, t, request) }, func(bool) {})
	case stricter && d.chat.summary().Events > 0:
		request.BetweenTurns = true
		fetch(d, call(d, protocol.Control, request), func(bool) {})
	}
}

// controlOnceBegun repeats a request until a turn that is still starting takes it, or has ended.
func (d *dashboard) controlOnceBegun(ctx context.Context, t *turn, request protocol.ControlRequest) (bool, error) {
	const pause = 20 * time.Millisecond
	for {
		if taken, err := protocol.Control.Call(ctx, d.Bus, request); taken || err != nil {
			return taken, err
		}
		select {
		case <-t.ended:
			return false, nil
		case <-ctx.Done():
			return false, nil
		case <-time.After(pause):
		}
	}
}
