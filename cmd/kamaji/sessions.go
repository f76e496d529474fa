package main

import (
	"fmt"
	"strconv"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
)

func newSessions() *cobra.Command {
	cmd := command("sessions", "List the recorded sessions, newest first", noSuchCommand)
	cmd.AddCommand(newPrune())
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, _ []string) error {
		list, err := a.Sessions(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, list...)
		}
		return printSessions(cmd, list)
	})
	return cmd
}

func printSessions(cmd *cobra.Command, list []client.Summary) error {
	rows := [][]string{{"ID", "UPDATED", "STATUS", "AGENT", "STEPS", "COST", "SIZE", "WORKSPACE", "TITLE"}}
	for _, s := range list {
		if s.Parent != nil {
			s.Title = fmt.Sprintf("(for %s) %s", display.ShortID(*s.Parent), s.Title)
		}
		if s.Damaged {
			s.Status = "damaged"
		}
		rows = append(rows, []string{
			display.ShortID(s.ID), s.Updated.Local().Format(minuteLayout), string(s.Status), s.Agent,
			strconv.Itoa(s.Spend.Steps), s.Spend.Cost(), shortSize(s.Bytes), s.Workspace, s.Title,
		})
	}
	return printTable(cmd, rows)
}

const minuteLayout = "2006-01-02 15:04"

func shortSize(bytes int64) string {
	if bytes < 1e6 {
		return strconv.FormatInt((bytes+999)/1000, 10) + " kB"
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}
