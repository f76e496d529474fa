package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/dashboard"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
)

func newReplay() *cobra.Command {
	cmd := command("replay ID|FILE", "Play a session back with no model, check it, or run its calls again", between(1, 1))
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
			return client.Invalid("%s holds no session", args[0])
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
func loadRecording(cmd *cobra.Command, a *app.App, name string) (recording client.Recording, session client.Summary, err error) {
	if namesExport(name) {
		recording, err = fromExport(cmd, name, client.ReadRecording)
	} else if session, err = a.TopLevel(cmd.Context(), name); err == nil {
		recording, err = a.Recording(cmd.Context(), session.ID)
	}
	return recording, session, err
}

func showTimeline(cmd *cobra.Command, a *app.App, recording client.Recording, session client.Summary) error {
	var foreign []events.Event
	if !recording.Local {
		foreign, session.ID = recording.Events, recording.Events[0].Session
	}
	return dashboard.Replay(cmd.Context(), withProcess(a, dashboard.Options{Session: session}), foreign)
}

func play(cmd *cobra.Command, tree client.Recording, speed float64, asJSON bool) error {
	printer := console.Printer{Out: cmd.OutOrStdout(), Detail: console.Conversation}
	show := console.Replay(tree.Events[0].Session, printer.Print)
	if asJSON {
		show = func(event events.Event) { printEvent(cmd, event) }
	}
	return tree.Play(cmd.Context(), speed, show)
}

func checkReplay(cmd *cobra.Command, tree client.Recording, asJSON bool) error {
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
	cmd.Printf("Session %s: all %d events are as this version derives them.\n", display.ShortID(session), len(tree.Events))
	return nil
}

func executeReplay(cmd *cobra.Command, a *app.App, tree client.Recording, asJSON bool) error {
	verdict, err := a.Execute(cmd.Context(), tree, os.Environ())
	if err != nil {
		return err
	}
	for _, note := range verdict.Notes() {
		cmd.PrintErrf("[%s]\n", note)
	}
	differs := verdict.Difference
	switch {
	case asJSON:
		err = printJSON(cmd, verdict)
	case differs == nil:
		cmd.Printf("Session %s: %s gave the recorded result.\n", display.ShortID(tree.Events[0].Session),
			display.Count(verdict.Calls, "call"))
	default:
		for _, one := range verdict.Differences {
			cmd.Print(text.Clean(fmt.Sprintf("Session %s, event %d: %s\n%s", display.ShortID(one.Session), one.Seq, one.Title, one.Diff)))
		}
	}
	switch {
	case err != nil || differs == nil:
		return err
	case verdict.Denied():
		return errors.New("a call was denied: recorded approvals grant nothing, so give --profile or --allow")
	}
	return fmt.Errorf("%s gave another result than the recorded one, and %d the same",
		display.Count(len(verdict.Differences), "call"), verdict.Calls)
}
