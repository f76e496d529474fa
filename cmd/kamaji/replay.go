package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/agents/replay"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/dashboard"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger"
)

func newReplay() *cobra.Command {
	cmd := &cobra.Command{Use: "replay ID|FILE", Short: "Play a session back with no model, check it, or run its calls again", Args: between(1, 1)}
	addSettingFlags(cmd, permissionKeys...)
	asJSON := addJSONFlag(cmd)
	speed := cmd.Flags().Float64("speed", 0, "print at this multiple of the recorded pace; 0 for all at once")
	check := cmd.Flags().Bool("check", false, "derive every step and model request again, and name the first that differs")
	execute := cmd.Flags().Bool("execute", false, "run the calls again in a scratch copy, and list the results that differ")
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		if !(*speed >= 0) {
			return usageError(cmd, errors.New("--speed must be 0 or more"))
		}
		recording, session, damage := loadRecording(cmd, a, args[0])
		trees, plays := recording.Split(), !*check && !*execute
		switch {
		case damage != nil && (!plays || len(trees) == 0):
			return damage
		case len(trees) == 0:
			return bus.Invalid("%s holds no session", args[0])
		case plays && damage == nil && len(trees) == 1 && !*asJSON && !cmd.Flags().Changed("speed") && hasScreen(cmd):
			return showTimeline(cmd, a, recording, session)
		}
		for _, tree := range trees {
			var err error
			if plays {
				err = play(cmd, tree, *speed, *asJSON)
			}
			if *check {
				err = checkReplay(cmd, tree, *asJSON)
			}
			if *execute && err == nil {
				err = executeReplay(cmd, a, tree, *asJSON)
			}
			if err != nil {
				return err
			}
		}
		return damage
	})
	return cmd
}

// loadRecording returns the intact start of a damaged session with the error.
func loadRecording(cmd *cobra.Command, a *app.App, name string) (replay.Recording, ledger.Summary, error) {
	if namesExport(name) {
		export, err := fromExport(cmd, name, readWhole)
		if err != nil {
			return replay.Recording{}, ledger.Summary{}, err
		}
		return replay.Recording{Events: export.Events, Blob: export.Blob}, ledger.Summary{}, nil
	}
	session, err := a.TopLevel(cmd.Context(), name)
	if err != nil {
		return replay.Recording{}, session, err
	}
	recorded, err := a.Ledger.Events(cmd.Context(), ledger.Tree(session.ID))
	return replay.Recording{Events: recorded, Blob: a.Ledger.Blob, Local: true}, session, err
}

// maxReplayed bounds an export that is held in memory.
const maxReplayed = 1 << 30

func readWhole(from io.Reader) (*ledger.Export, error) {
	tooLarge := bus.Invalid("only %d GiB can be replayed from a file; run `kamaji import` on it, and replay a session by its id", maxReplayed>>30)
	if file, ok := from.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > maxReplayed {
			return nil, tooLarge
		}
	}
	limited := &io.LimitedReader{R: from, N: maxReplayed + 1} // a pipe tells no size
	export, err := ledger.ReadExport(limited)
	if limited.N == 0 {
		return nil, tooLarge
	}
	return export, err
}

func showTimeline(cmd *cobra.Command, a *app.App, recording replay.Recording, session ledger.Summary) error {
	var foreign []events.Event
	if !recording.Local {
		foreign, session.ID = recording.Events, recording.Events[0].Session
	}
	return dashboard.Replay(cmd.Context(), hostedBy(a, dashboard.Options{Session: session}), foreign)
}

func play(cmd *cobra.Command, tree replay.Recording, speed float64, asJSON bool) error {
	show := (&console.Printer{Out: cmd.OutOrStdout(), Detail: console.Conversation}).Print
	if asJSON {
		show = func(event events.Event) { printEvent(cmd, event) }
	}
	return tree.Play(cmd.Context(), speed, show)
}

func checkReplay(cmd *cobra.Command, tree replay.Recording, asJSON bool) error {
	if err := agents.Rederive(tree.Events); err != nil {
		return err
	}
	session := tree.Events[0].Session
	if asJSON {
		return printJSON(cmd, struct {
			Session string `json:"session"`
			Events  int    `json:"events"`
		}{session, len(tree.Events)})
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Session %s: all %d events are as this version derives them.\n", shortID(session), len(tree.Events))
	return nil
}

func executeReplay(cmd *cobra.Command, a *app.App, tree replay.Recording, asJSON bool) error {
	verdict, err := a.Execute(cmd.Context(), tree, os.Environ())
	if err != nil {
		return err
	}
	for _, note := range verdict.Notes() {
		fmt.Fprintf(cmd.ErrOrStderr(), "[%s]\n", note)
	}
	differs := verdict.Difference
	switch {
	case asJSON:
		err = printJSON(cmd, verdict)
	case differs == nil:
		fmt.Fprintf(cmd.OutOrStdout(), "Session %s: %s gave the recorded result.\n", shortID(tree.Events[0].Session), console.Count(verdict.Calls, "call"))
	default:
		for _, one := range verdict.Differences {
			fmt.Fprint(cmd.OutOrStdout(), text.Clean(fmt.Sprintf("Session %s, event %d: %s\n%s", shortID(one.Session), one.Seq, one.Title, one.Diff)))
		}
	}
	switch {
	case err != nil || differs == nil:
		return err
	case verdict.Denied():
		return errors.New("a call was denied: recorded approvals grant nothing, so give --profile or --allow")
	}
	return fmt.Errorf("%s gave another result than the recorded one, and %d the same", console.Count(len(verdict.Differences), "call"), verdict.Calls)
}
