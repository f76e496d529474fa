package main

import (
	"time"

	"github.com/kamaji/kamaji/client/display"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
)

func newLog() *cobra.Command {
	cmd := command("log ID", "Print a session's events", between(1, 1))
	asJSON := addJSONFlag(cmd)
	follow := cmd.Flags().BoolP("follow", "f", false, "go on with new events until interrupted")
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		session, err := a.Find(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		show := printLogLine
		if *asJSON {
			show = printEvent
		}
		return a.Log(cmd.Context(), session.ID, *follow, func(event events.Event) { show(cmd, event) })
	})
	return cmd
}

func printLogLine(cmd *cobra.Command, event events.Event) {
	cmd.Printf("%4d  %s  %-8s %-21s %s\n", event.Seq, event.Time.Local().Format(time.TimeOnly),
		text.OneLine(event.Agent, 40), text.OneLine(string(event.Type), 40), display.Describe(event).Summary())
}
