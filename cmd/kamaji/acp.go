package main

import (
	"context"
	"log/slog"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/kamaji/kamaji/acp"
	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/internal/app"
)

func newACP() *cobra.Command {
	cmd := command("acp", "Work in an editor that speaks the Agent Client Protocol, on standard input and output", between(0, 0))
	cmd.Long = cmd.Short + ".\nThe editor starts this command. The flags are the defaults of each session."
	addSettingFlags(cmd)
	login := cmd.Flags().Bool(acp.LoginFlag, false, "only log in to a provider; an editor adds this to its command line")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *login {
			return newLogin().RunE(cmd, nil)
		}
		if console.IsTerminal(cmd.InOrStdin()) {
			cmd.PrintErrln("kamaji: this waits for an editor's messages; set your editor to start it. Ctrl+D ends it")
		}
		apps := &editorApps{cmd: cmd, sessions: map[*app.App]bool{}}
		defer apps.close()
		return acp.Serve(cmd.Context(), acp.Options{
			In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Open: apps.open, Records: apps.records,
			Log: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		})
	}
	return cmd
}

// editorApps has an App for each of an editor's sessions, and a first one that outlasts them and may host the bus.
type editorApps struct {
	cmd *cobra.Command

	mu       sync.Mutex
	first    *app.App
	sessions map[*app.App]bool // nil once closed
}

// openFirst needs the lock. It waits for a request, so that the editor is told of a broken config.
func (e *editorApps) openFirst(ctx context.Context) error {
	if e.sessions == nil {
		return client.ErrClosed
	} else if e.first != nil {
		return nil
	}
	c, err := loadConfigOf(e.cmd, "/") // where the editor starts this process means nothing
	if err != nil {
		return err
	}
	if e.first, err = app.Open(ctx, c); err == nil {
		e.first.HandleSignals(func(status int) {
			e.close()
			os.Exit(status)
		})
	}
	return err
}

func (e *editorApps) records(ctx context.Context) (*client.Client, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.openFirst(ctx); err != nil {
		return nil, err
	}
	return e.first.Client, nil
}

func (e *editorApps) open(ctx context.Context, folder string) (*client.Client, func(), error) {
	c, err := loadConfigOf(e.cmd, folder)
	if err != nil {
		return nil, nil, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.openFirst(ctx); err != nil {
		return nil, nil, err
	}
	a, err := e.first.OpenBeside(ctx, c)
	if err != nil {
		return nil, nil, err
	}
	if err := a.RollBackCutOff(ctx); err != nil {
		warn(e.cmd, err.Error())
	}
	if err := serveHere(a, true); err != nil {
		a.Close()
		return nil, nil, err
	}
	e.sessions[a] = true
	return a.Client, func() {
		a.EndSessions()
		a.Close()
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.sessions, a)
	}, nil
}

func (e *editorApps) close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for a := range e.sessions {
		a.EndSessions()
		a.Close()
	}
	e.sessions = nil
	if e.first != nil {
		e.first.Close()
	}
}
