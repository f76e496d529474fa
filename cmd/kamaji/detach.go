package main

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/text"
)

func newDetached() *cobra.Command {
	cmd := command(app.DetachedCommand+" ID", "Run the turn that another Kamaji process hands over", between(1, 1))
	cmd.Hidden = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		serve := func(a *app.App) error { return serveHere(a, true) }
		if err := app.RunDetached(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), serve); err != nil {
			return fmt.Errorf("session %s: %w", args[0], err)
		}
		return nil
	}
	return cmd
}

// detachTurn hands a turn to another process, and prints its session's id.
func detachTurn(cmd *cobra.Command, a *app.App, request client.TurnRequest, format turnFormat) error {
	if err := serve(a, true); err != nil {
		return err
	}
	if !a.Config.Remote { // which may have no worker to ask yet
		warn(cmd, a.Problems(cmd.Context())...)
	}
	restartQueue(cmd, a, request.Workspace) // those were there first
	outcome, err := a.Detach(cmd.Context(), request)
	switch {
	case err != nil:
		return err
	case !outcome.Detached:
		return format.finish(cmd, request.Session, outcome)
	case outcome.Waiting != "":
		cmd.PrintErrf("[waiting: %s]\n", text.Clean(outcome.Waiting))
		return format.printDetached(cmd, request.Session, request.Session) // the ledger has nothing to look a prefix up in
	case outcome.Queued:
		if session, err := a.Find(cmd.Context(), request.Session); err == nil {
			noteWait(cmd, session)
		}
	}
	return format.printDetached(cmd, request.Session, display.ShortID(request.Session))
}

func (f turnFormat) printDetached(cmd *cobra.Command, session, name string) error {
	cmd.PrintErrf("[follow it with: kamaji attach %s]\n", name)
	if f.events || f.result {
		return printJSON(cmd, struct {
			Session string `json:"session"`
		}{session})
	}
	cmd.Println(session)
	return nil
}

func restartQueue(cmd *cobra.Command, a *app.App, workspace string) {
	restarted, err := a.RestartQueueOf(cmd.Context(), workspace)
	if restarted > 0 {
		cmd.PrintErrf("[restarted %s]\n", display.Count(restarted, "queued task"))
	}
	if err != nil {
		warn(cmd, err.Error())
	}
}

func noteWait(cmd *cobra.Command, session client.Summary) {
	if session.Queued && session.Status != client.Interrupted {
		cmd.PrintErrf("[queued: %s]\n", display.StateDetail(session))
	}
}

// resumeDetached resumes a turn in a process of its own, and follows it unless the user asked not to.
func resumeDetached(cmd *cobra.Command, a *app.App, session client.Summary, format turnFormat) (err error) {
	if err := serveHere(a, true); err != nil {
		return err
	}
	restricted := cmd.Flags().Changed("deny") // which must be recorded or refused
	if session.Queued && !restricted {        // it keeps its place among the others
		restartQueue(cmd, a, session.Workspace)
		if session, err = a.Find(cmd.Context(), session.ID); err != nil {
			return err
		}
	}
	if session.Status == client.Interrupted || restricted {
		if _, err := a.Detach(cmd.Context(), a.ResumeTask(session)); err != nil {
			return err
		}
		restartQueue(cmd, a, session.Workspace)
	}
	if isSet(cmd, "detach") {
		return format.printDetached(cmd, session.ID, display.ShortID(session.ID))
	}
	cmd.PrintErrln("[the turn goes on detached; Ctrl+C leaves it running]")
	return attach(cmd, a, session.ID, format)
}

// resumesDetached reports whether a turn goes on in a process of its own. One that a script resumes
// stays with the script, where its questions are denied and cannot hold it up.
func resumesDetached(cmd *cobra.Command, a *app.App, session client.Summary) bool {
	wasDetached := session.Detached && session.Status == client.Interrupted && console.IsTerminal(cmd.InOrStdin())
	return !a.Config.Remote && (isSet(cmd, "detach") || session.Queued || wasDetached)
}

func newAttach() *cobra.Command {
	cmd := command("attach [ID]", "Follow a turn that another process runs, and answer its questions; Ctrl+C leaves it running", optionalID)
	format, stop := addFormatFlags(cmd), cmd.Flags().Bool("stop", false, "end the turn, whether it runs, is queued or was interrupted")
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		session, err := a.ToAttach(cmd.Context(), append(args, client.Last)[0])
		if err != nil {
			return err
		}
		if a.MayRunElsewhere(session) {
			if session.Status == client.Interrupted {
				warn(cmd, "no process has this session just now; a serve process will resume a remote one, and `kamaji resume` resumes any")
			}
			err = a.ServeRemote(true)
		} else {
			err = serveHere(a, true)
		}
		if err != nil {
			return err
		}
		if !*stop && session.Detached {
			restartQueue(cmd, a, session.Workspace)
		}
		return attach(cmd, a, session.ID, *format)
	})
	return cmd
}

// attach follows a session's latest turn to its end, or with --stop ends it.
func attach(cmd *cobra.Command, a *app.App, id string, format turnFormat) error {
	session, err := a.ToAttach(cmd.Context(), id)
	if err != nil {
		return err
	}
	watcher := format.watcher(cmd)
	watcher.Client, watcher.Notes, watcher.Terminal = a.Client, cmd.ErrOrStderr(), console.OpenTerminal()
	following, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	if isSet(cmd, "stop") {
		cancel()
	} else {
		noteWait(cmd, session)
		watcher.OnCancel = (*client.Turn).Leave
	}
	outcome, err := watcher.Run(following, session, client.TurnRequest{Session: id, Attach: true})
	if err == nil {
		outcome.Isolated = session.Isolation == events.Unreviewed // it may have been accepted since that turn
		return format.finish(cmd, id, outcome)
	} else if cmd.Context().Err() != nil {
		return exitError{exitInterrupted, "detached; the turn goes on, and `kamaji attach --stop " + display.ShortID(id) + "` ends it"}
	}
	return err
}

func newRename() *cobra.Command {
	cmd := command("rename ID NAME", "Give a session the title that lists show; it may be running", between(2, math.MaxInt))
	cmd.RunE = withApp(func(cmd *cobra.Command, a *app.App, args []string) error {
		if err := a.ServeControl(); err != nil {
			return err
		}
		return a.Rename(cmd.Context(), args[0], strings.Join(args[1:], " "))
	})
	return cmd
}
