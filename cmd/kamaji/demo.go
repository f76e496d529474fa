package main

import (
	"os"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/agents/demo"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/dashboard"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/models/scripted"
)

const demoPace = 40 * time.Millisecond // a word

func newDemo() *cobra.Command {
	cmd := command("demo", "Watch a team fix a small project; it needs no model, as the replies are scripted", between(0, 0))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		project, err := demo.NewProject()
		if err != nil {
			return err
		}
		c, err := config.Load(project, os.Getenv, demo.Settings(hasScreen(cmd)))
		if err != nil {
			return err
		}
		return openApp(cmd, c, func(a *app.App) error {
			session := a.NewSession()
			if err := playDemo(cmd, a, session); err != nil {
				return err
			}
			cmd.Printf("\nThe project is in %s. Try there:\n  kamaji diff %s\n  kamaji blame bill.sh\n  kamaji "+
				"replay %[2]s\n  kamaji undo %[2]s\n", c.Workspace, display.ShortID(session.ID))
			return nil
		})
	}
	return cmd
}

func playDemo(cmd *cobra.Command, a *app.App, session client.Summary) error {
	model, attended := scripted.Model{Script: demo.Script}, hasScreen(cmd)
	if attended {
		model.Pace = demoPace
	}
	if err := a.Serve(app.Services{Attended: attended, Environ: os.Environ(), Models: model.Open}); err != nil {
		return err
	}
	request := a.TeamTurn(session)
	request.Message.Text = demo.Goal
	if attended {
		for _, prompt := range demo.Tasks() {
			task := a.Turn(a.NewSession(), events.GoalAnswer)
			task.Message.Text, task.Isolate = prompt, true
			if _, err := a.Detach(cmd.Context(), task); err != nil {
				return err
			}
		}
		options := dashboard.Options{Session: session, First: &request, Banner: demo.Banner, Board: true}
		_, err := dashboard.Run(cmd.Context(), withProcess(a, options))
		return err
	}
	cmd.Println(demo.Banner)
	printer := console.Printer{Out: cmd.OutOrStdout(), Detail: console.Conversation}
	watcher := console.Watcher{Client: a.Client, Show: printer.Print, Notes: cmd.ErrOrStderr()}
	outcome, err := watcher.Run(cmd.Context(), session, request)
	if err != nil {
		return err
	}
	return exitFor(outcome.TurnFinished)
}
