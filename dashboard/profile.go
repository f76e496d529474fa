package dashboard

import (
	"context"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/permissions/rule"
)

// profileInForce is that of the running turn or, between turns, of the next.
func (d *dashboard) profileInForce() string {
	if root := d.chat.tree.Root; d.chat.tree.Turn != nil && root.Open {
		return root.Settings.Rights.Profile
	}
	_, settings := d.nextTurnSettings()
	return settings.Rights.Profile
}

func (d *dashboard) chooseProfile(typed string) {
	_, settings := d.nextTurnSettings()
	d.chooseOption("profile", typed, settings.Rights.Profile, d.setProfile, display.Profiles())
}

// setProfile applies a stricter profile at once, and any other from the next turn.
func (d *dashboard) setProfile(profile string) {
	stricter := rule.Tightens(d.profileInForce(), profile)
	d.choices.profile, d.chat.profileChosen = profile, true
	var running *client.Turn
	if d.chat.turn != nil {
		running = d.chat.turn.Turn
	}
	if session := d.chat.summary(); stricter && (running != nil || session.Events > 0) {
		fetch(d, func(ctx context.Context) (bool, error) { return d.Client.Tighten(ctx, session.ID, profile, running) }, func(bool) {})
	}
}
