package main

import (
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger"
)

// watch starts the services, and runs a turn with the terminal, if there is one,
// to answer its questions.
func watch(cmd *cobra.Command, a *app.App, watcher console.Watcher, request protocol.TurnRequest, session ledger.Summary) (protocol.Outcome, error) {
	watcher.Bus, watcher.Ledger, watcher.Terminal = a.Bus, a.Ledger, console.OpenTerminal()
	request.Detach = isSet(cmd, "detach")
	a.Config.Remote = a.Config.Remote || request.Attach // which runs nothing here
	if err := serve(a, watcher.Terminal != nil || request.Detach || isSet(cmd, "attended")); err != nil {
		return protocol.Outcome{}, err
	}
	if err := tellWaiting(cmd, a, request.Session); err != nil {
		return protocol.Outcome{}, err
	}
	// The turn does not wait for the warnings.
	var warned sync.WaitGroup
	defer warned.Wait()
	warned.Go(func() { warn(cmd, a.Problems(cmd.Context())...) })
	return watcher.Run(cmd.Context(), request, session.Events)
}

// tellWaiting says why a remote turn has not begun, and again when the reason changes.
func tellWaiting(cmd *cobra.Command, a *app.App, session string) error {
	var told string
	return protocol.Waiting.Subscribe(cmd.Context(), a.Bus, session, func(reason string) {
		if reason != told {
			told = reason
			fmt.Fprintf(cmd.ErrOrStderr(), "[waiting: %s]\n", text.Clean(reason))
		}
	})
}

// converse runs a turn, with its answer or its events on standard output.
func converse(cmd *cobra.Command, a *app.App, request protocol.TurnRequest, session ledger.Summary, format turnFormat) error {
	watcher := console.Watcher{Show: (&console.Printer{Out: cmd.ErrOrStderr()}).Print}
	if format.events {
		watcher.Show = func(event events.Event) { printEvent(cmd, event) }
	} else if console.IsTerminal(cmd.ErrOrStderr()) {
		watcher.Live = cmd.ErrOrStderr()
	}
	outcome, err := watch(cmd, a, watcher, request, session)
	if err != nil {
		return err
	}
	if outcome.Detached {
		fmt.Fprintf(cmd.ErrOrStderr(), "[follow it with: kamaji attach %s]\n", shortID(request.Session))
		if format.events || format.result {
			return printJSON(cmd, struct {
				Session string `json:"session"`
			}{request.Session})
		}
		fmt.Fprintln(cmd.OutOrStdout(), request.Session)
		return nil
	}
	if err := format.print(cmd, request.Session, outcome); err != nil {
		return err
	}
	return exitFor(outcome.TurnFinished)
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

func shortID(id string) string { return text.Head(id, 8) }
