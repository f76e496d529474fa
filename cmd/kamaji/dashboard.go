package main

import (
	"errors"
	"os"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/cmd/kamaji/internal/doctor"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/dashboard"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
)

func opensDashboard(root *cobra.Command) {
	addSettingFlags(root)
	addRemoteFlags(root)
	chosen := addSessionFlags(root)
	images := root.Flags().StringArray("image", nil, "attach a PNG, JPEG, GIF or WebP file to the first message; repeatable")
	open := chosen.withSession(func(cmd *cobra.Command, a *app.App, session client.Summary, _ []string) (err error) {
		options := dashboard.Options{Session: session}
		if options.Images, err = a.StoreImages(cmd.Context(), *images); err != nil {
			return err
		}
		if self, err := os.Executable(); err == nil {
			options.Demo = []string{self, "demo"}
		}
		if err := serve(a, true); err != nil {
			return err
		}
		exit, err := dashboard.Run(cmd.Context(), withProcess(a, options))
		if exit.Draft != "" {
			cmd.PrintErrf("You had not sent:\n%s\n", text.Clean(exit.Draft))
		}
		for _, note := range exit.Notes {
			cmd.PrintErrln(note)
		}
		if exit.Session != "" && a.Config.Remote {
			cmd.PrintErrf("Continue with: kamaji --remote --session %s\n", display.ShortID(exit.Session))
		} else if exit.Session != "" {
			cmd.PrintErrf("Continue with: kamaji --session %s\n", display.ShortID(exit.Session))
		}
		return err
	})
	root.RunE = func(cmd *cobra.Command, args []string) error {
		if !hasScreen(cmd) {
			return usageError(cmd, errors.New("the dashboard needs a terminal; without one, use `kamaji run PROMPT`"))
		}
		return open(cmd, args)
	}
}

// hasScreen reports whether a person is at both ends of the command.
func hasScreen(cmd *cobra.Command) bool {
	return console.IsTerminal(cmd.InOrStdin()) && console.IsTerminal(cmd.OutOrStdout()) && os.Getenv("TERM") != "dumb"
}

// withProcess completes a dashboard's options with what a process has.
func withProcess(a *app.App, options dashboard.Options) dashboard.Options {
	options.Client, options.Process = a.Client, a
	for _, setting := range doctor.Settings(a.Config) {
		options.Settings = append(options.Settings, dashboard.Setting{
			Name: setting.Name, Value: setting.Text(), From: strings.Join(setting.Sources, ", "),
		})
	}
	return options
}
