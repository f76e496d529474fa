package main

import (
	"sync"

	"github.com/kamaji/kamaji/client"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
)

// watch starts the services, and runs a turn with the terminal, if there is one,
// to answer its questions.
func watch(
	cmd *cobra.Command, a *app.App, watcher console.Watcher, request client.TurnRequest, session client.Summary,
) (client.Outcome, error) {
	watcher.Client, watcher.Notes = a.Client, cmd.ErrOrStderr()
	watcher.Terminal = console.OpenTerminal()
	if err := serve(a, watcher.Terminal != nil || isSet(cmd, "attended")); err != nil {
		return client.Outcome{}, err
	}
	// The turn does not wait for the warnings.
	var warned sync.WaitGroup
	defer warned.Wait()
	warned.Go(func() { warn(cmd, a.Problems(cmd.Context())...) })
	return watcher.Run(cmd.Context(), session, request)
}

// runTurn runs a turn, with its answer or its events on standard output.
func runTurn(cmd *cobra.Command, a *app.App, request client.TurnRequest, session client.Summary, format turnFormat) error {
	if isSet(cmd, "detach") {
		return detachTurn(cmd, a, request, format)
	}
	outcome, err := watch(cmd, a, format.watcher(cmd), request, session)
	if err != nil {
		return err
	}
	return format.finish(cmd, request.Session, outcome)
}

func printEvent(cmd *cobra.Command, event events.Event) {
	_, _ = cmd.OutOrStdout().Write(append(event.AppendJSON(nil), '\n'))
}

func exitFor(end events.TurnFinished) error {
	switch end.Reason {
	case events.ReasonDone:
		return nil
	case events.ReasonLimit:
		return exitError{exitLimit, end.Message}
	case events.ReasonCancelled:
		return exitError{exitInterrupted, end.Message}
	default:
		return exitError{exitFailed, end.Message}
	}
}
