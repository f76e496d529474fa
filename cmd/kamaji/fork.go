package main

import (
	"errors"

	"github.com/kamaji/kamaji/client/display"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/workspace"
)

func newFork() *cobra.Command {
	cmd := command("fork ID", "Start a new session with another's history up to an event, and print its id", between(1, 1))
	at := cmd.Flags().Uint64("at", 0, "the last event to take over, as kamaji log numbers them (default: all)")
	dir := cmd.Flags().String("dir", "", "rebuild the files as they were in this new folder, and work there")
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		var upTo *uint64
		if cmd.Flags().Changed("at") {
			upTo = at
		}
		if *dir != "" {
			*dir = workspace.Abs(a.Config.Workspace, *dir)
		} else if cmd.Flags().Changed("dir") {
			return usageError(cmd, errors.New("--dir needs a folder"))
		}
		fork, err := a.Fork(cmd.Context(), args[0], upTo, *dir)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, fork)
		}
		cmd.Println(fork.Session)
		for _, note := range fork.Notes() {
			cmd.PrintErrln(note)
		}
		printLeftOut(cmd.ErrOrStderr(), "Not in the new folder:", fork.LeftOut)
		cmd.PrintErrf("Continue in %s with: kamaji --session %s\n", shownPath(fork.Workspace), display.ShortID(fork.Session))
		return nil
	})
	return cmd
}
