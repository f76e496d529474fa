package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/config"
)

// addNATSFlag is for the root, since every command has a bus.
func addNATSFlag(root *cobra.Command) {
	root.PersistentFlags().String("nats", "", "a team's NATS in place of the embedded one, as URL[,URL...]")
	root.PersistentFlags().Lookup("nats").Annotations = map[string][]string{settingAnnotation: nil}
}

// addRemoteFlags is for a command whose turns a serve process could run.
func addRemoteFlags(cmd *cobra.Command) {
	cmd.Flags().Bool("remote", false, "have a serve process run the agents, and a worker the tools")
	cmd.Flags().Lookup("remote").Annotations = map[string][]string{settingAnnotation: nil}
	cmd.Flags().String("workspace", "", "with --remote, the workspace's path on its worker, if it is not the current folder's")
}

// addWaitingFlags is for those of them that follow one turn in the terminal.
func addWaitingFlags(cmd *cobra.Command) {
	addRemoteFlags(cmd)
	cmd.Flags().Bool("detach", false, "with --remote, print the session's id and leave the turn running")
	cmd.Flags().Bool("attended", false, "let questions wait for an answer from elsewhere, though there is no terminal")
}

func isSet(cmd *cobra.Command, flag string) bool {
	set, _ := cmd.Flags().GetBool(flag) // false for a command that lacks it
	return set
}

func applyRemoteFlags(cmd *cobra.Command, c *config.Config) error {
	if cmd.Flags().Lookup("remote") == nil {
		return nil
	}
	workspace, _ := cmd.Flags().GetString("workspace") // it comes with --remote
	switch {
	case !c.Remote && (workspace != "" || isSet(cmd, "detach")):
		return usageError(cmd, errors.New("--workspace and --detach need --remote"))
	case workspace != "" && !filepath.IsAbs(workspace):
		return usageError(cmd, fmt.Errorf("--workspace takes the whole path that the worker printed, and not %q", workspace))
	case workspace != "":
		c.Workspace = filepath.Clean(workspace)
	}
	return nil
}

func newAttach() *cobra.Command {
	cmd := command("attach [ID]", "Follow a turn that another process runs, and answer its questions; Ctrl+C leaves it running", optionalID)
	format, stop := addFormatFlags(cmd), cmd.Flags().Bool("stop", false, "interrupt the turn")
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		session, err := a.ToResume(cmd.Context(), append(args, client.Last)[0])
		if err != nil {
			return err
		}
		if session.Status == client.Interrupted {
			warn(cmd, "no process has this session just now; a serve process will resume a remote one, and `kamaji resume` resumes any")
		}
		given, watcher := cmd.Context(), format.watcher(cmd)
		if *stop {
			stopped, cancel := context.WithCancel(given)
			cancel()
			cmd.SetContext(stopped)
		} else {
			watcher.OnCancel = (*client.Turn).Leave
		}
		outcome, err := watch(cmd, a, watcher, client.TurnRequest{Session: session.ID, Attach: true}, session)
		if err == nil {
			return format.finish(cmd, session.ID, outcome)
		} else if given.Err() != nil {
			return exitError{exitInterrupted, "detached; the turn goes on"}
		}
		return err
	})
	return cmd
}
