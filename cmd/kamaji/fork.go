package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/history"
)

func newFork() *cobra.Command {
	cmd := &cobra.Command{Use: "fork ID", Short: "Start a new session with another's history up to an event, and print its id", Args: between(1, 1)}
	at := cmd.Flags().Uint64("at", 0, "the last event to take over, as kamaji log numbers them (default: all)")
	dir := cmd.Flags().String("dir", "", "rebuild the files as they were in this new folder, and work there")
	asJSON := addJSONFlag(cmd)
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) (err error) {
		request := history.ForkRequest{At: *at, Standby: a.Config.Workspace}
		if request.Session, err = a.Ledger.Find(cmd.Context(), args[0], a.Config.Workspace); err != nil {
			return err
		}
		if !cmd.Flags().Changed("at") {
			request.At = request.Session.Events
		}
		if *dir != "" {
			request.Dir = workspace.Abs(a.Config.Workspace, *dir)
		} else if cmd.Flags().Changed("dir") {
			return usageError(cmd, errors.New("--dir needs a folder"))
		}
		fork, err := a.History.Fork(cmd.Context(), request)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, fork)
		}
		fmt.Fprintln(cmd.OutOrStdout(), fork.Session)
		for _, note := range fork.Notes() {
			fmt.Fprintln(cmd.ErrOrStderr(), note)
		}
		printLeftOut(cmd.ErrOrStderr(), "Not in the new folder:", fork.LeftOut)
		fmt.Fprintf(cmd.ErrOrStderr(), "Go on in %s with: kamaji --session %s\n", shownPath(fork.Workspace), shortID(fork.Session))
		return nil
	})
	return cmd
}
