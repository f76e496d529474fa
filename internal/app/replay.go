package app

import (
	"context"
	"path/filepath"

	"github.com/kamaji/kamaji/agents/replay"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
)

// Execute runs a recording's calls again in a scratch copy: of the files at its
// start if it is local, and else of the workspace. The permissions in force
// apply. It has a ledger of its own, so that nothing of it stays.
func (a *App) Execute(ctx context.Context, recording client.Recording, environ []string) (replay.Verdict, error) {
	var start []events.Event
	if recording.Local {
		start = recording.Events
	}
	scratch, err := a.History.NewScratch(ctx, start, a.Config.Workspace)
	if err != nil {
		return replay.Verdict{}, err
	}
	defer scratch.Remove()
	b, err := bus.Open(filepath.Join(scratch.Dir, "state", "bus"))
	if err != nil {
		return replay.Verdict{}, err
	}
	setup, err := openOn(ctx, a.Config, b, filepath.Join(scratch.Dir, "state"))
	if err != nil {
		return replay.Verdict{}, err
	}
	defer setup.Close()
	a.OnClose(setup.Close, scratch.Remove)
	model := &replay.ScriptedModel{}
	if err := setup.Serve(Services{Environ: environ, Models: model.Open}); err != nil {
		return replay.Verdict{}, err
	}
	return replay.Execute(ctx, replay.Setup{
		Client: setup.Client, Bus: setup.Bus, Ledger: setup.Ledger, ScriptedModel: model, Scratch: scratch,
		Origin: a.Config.Workspace, Rights: a.Config.TurnSettings().Rights,
	}, recording)
}
