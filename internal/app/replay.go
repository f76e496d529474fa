package app

import (
	"context"
	"path/filepath"

	"github.com/kamaji/kamaji/agents/replay"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
)

// Execute runs a recording's calls again in a scratch copy: of the files at its
// start if it is local, and else of the workspace. The permissions in force
// apply. It has a ledger of its own, so that nothing of it stays.
func (a *App) Execute(ctx context.Context, recording replay.Recording, environ []string) (replay.Verdict, error) {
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
	stage, err := openOn(ctx, a.Config, b, filepath.Join(scratch.Dir, "state"))
	if err != nil {
		return replay.Verdict{}, err
	}
	defer stage.Close()
	a.OnClose(stage.Close, scratch.Remove)
	prompter := &replay.Prompter{}
	if err := stage.Serve(Services{Environ: environ, Models: prompter.Open}); err != nil {
		return replay.Verdict{}, err
	}
	return replay.Execute(ctx, replay.Stage{
		Bus: stage.Bus, Ledger: stage.Ledger, Prompter: prompter, Scratch: scratch,
		Origin: a.Config.Workspace, Rights: a.Config.TurnSettings().Rights,
	}, recording)
}
