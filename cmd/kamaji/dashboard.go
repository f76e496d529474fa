package main

import (
	"bufio"
	"context"
	"errors"
	"io"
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
	"github.com/kamaji/kamaji/web"
)

func opensDashboard(root *cobra.Command) {
	addSettingFlags(root)
	addRemoteFlags(root)
	chosen := addSessionFlags(root)
	images := root.Flags().StringArray("image", nil, "attach a PNG, JPEG, GIF or WebP file to the first message; repeatable")
	plan := root.Flags().Bool("plan", false, "only read until a plan is approved")
	open := chosen.withSession(func(cmd *cobra.Command, a *app.App, session client.Summary, _ []string) (err error) {
		options := dashboard.Options{Session: session}
		if cmd.Flags().Changed("plan") {
			options.PlanFirst = plan
		}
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
	options.Export = func(ctx context.Context, session, extension string, to io.Writer) error {
		return exportAs(ctx, a, session, extension, to)
	}
	options.Doctor = func(ctx context.Context, report func(dashboard.Finding)) {
		subject := doctor.Subject{Workspace: a.Config.Workspace, Getenv: a.Config.Getenv, Environ: a.Config.Environ}
		if a.Config.FromFlag("model") {
			subject.Flags = map[string][]string{"model": {a.Config.Model}}
		}
		doctor.Check(ctx, subject, func(f doctor.Finding) {
			report(dashboard.Finding{Check: f.Check, Status: string(f.Status), Detail: f.Detail})
		})
	}
	for _, setting := range doctor.Settings(a.Config) {
		options.Settings = append(options.Settings, dashboard.Setting{
			Name: setting.Name, Value: setting.Text(), From: strings.Join(setting.Sources, ", "),
		})
	}
	return options
}

func exportAs(ctx context.Context, a *app.App, session, extension string, to io.Writer) error {
	family, err := a.FindFamily(ctx, session)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(to)
	switch extension {
	case ".md", ".markdown":
		_, err = a.ReadSessions(ctx, []client.Family{family}, console.Transcript(out))
	case ".html", ".htm":
		_, err = web.Export(ctx, out, a.Client, family)
	case ".jsonl":
		_, err = a.Export(ctx, family.Root, out)
	default:
		err = client.Invalid("end the file's name with .md or .html for reading, or .jsonl for `kamaji import`")
	}
	return errors.Join(err, out.Flush())
}
