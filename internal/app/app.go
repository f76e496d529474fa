// Package app wires the services of one process onto its bus.
package app

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/kamaji/kamaji/agents"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/metrics"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/permissions"
	"github.com/kamaji/kamaji/toolworkers"
	"github.com/kamaji/kamaji/workspace/history"
	"github.com/kamaji/kamaji/workspace/sandbox"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// App is one process: its connection to the bus, its services, and the client for its front end.
type App struct {
	*client.Client
	Bus     *bus.Bus
	Ledger  *ledger.Ledger
	History *history.History

	secrets secrets.Set
	running *agents.Service // once it serves

	mu      sync.Mutex
	closers []func()
}

// Open joins the bus and opens the ledger, which is all that reading needs.
func Open(ctx context.Context, c *config.Config) (*App, error) {
	if err := c.MakeStateDir(); err != nil {
		return nil, err
	}
	var b *bus.Bus
	var err error
	if servers, external := c.Servers(); external {
		b, err = bus.Join(ctx, servers, filepath.Join(c.StateDir, "bus"))
	} else {
		b, err = bus.Open(filepath.Join(c.StateDir, "bus"))
	}
	if err != nil {
		return nil, err
	}
	return openOn(ctx, c, b, c.StateDir)
}

// openOn takes a bus over, and keeps the ledger's own files in a folder.
func openOn(ctx context.Context, c *config.Config, b *bus.Bus, dir string) (*App, error) {
	masked := c.Secrets()
	l, err := ledger.Open(ctx, b, ledger.Options{Dir: filepath.Join(dir, "ledger"), Secrets: masked})
	if err != nil {
		b.Close()
		return nil, err
	}
	h := openHistory(c, l, masked)
	return &App{Client: client.New(c, b, l, h), Bus: b, Ledger: l, History: h, secrets: masked, closers: []func(){h.Close}}, nil
}

// Services says how the services are to run.
type Services struct {
	// Attended is set when a person can answer questions.
	Attended bool
	// Environ is the environment that commands get, less the providers' keys.
	Environ []string
	// Models is given, not imported, so that tests and the demo can script the model.
	Models models.Opener
	// Launches gives each detached turn a process of this program. Without it, they run in this process.
	Launches bool
	OnCommit func(stored bool) error // see [agents.Options]
	Metrics  *metrics.Metrics
}

// Serve starts the agents, the tool workers and the permission service. They run
// until Close.
func (a *App) Serve(services Services) error {
	ctx := a.lifetime()
	var pools toolworkers.Options
	if a.Bus.External() { // a session may be resumed by a worker anywhere
		var err error
		if pools.Claims, err = toolworkers.OpenClaims(ctx, a.Bus); err != nil {
			return err
		}
	}
	var err error
	a.running, err = agents.Serve(ctx, a.agents(services))
	return errors.Join(err, a.ServeTracker(ctx), permissions.Serve(ctx, a.permissions(services)), a.serveWorkers(ctx, services, pools))
}

// ServeControl starts only what renaming a session needs.
func (a *App) ServeControl() error {
	_, err := agents.Serve(a.lifetime(), a.agents(Services{}))
	return err
}

// lifetime ends at Close.
func (a *App) lifetime() context.Context {
	ctx, stop := context.WithCancel(context.Background())
	a.OnClose(stop)
	return ctx
}

func (a *App) agents(services Services) agents.Options {
	options := agents.Options{
		Bus: a.Bus, Ledger: a.Ledger, Models: services.Models, MaxTasks: a.Config.MaxTasks,
		OnCommit: services.OnCommit, Metrics: services.Metrics,
	}
	if services.Launches {
		options.Launch = a.launch
	}
	return options
}

func (a *App) permissions(services Services) permissions.Options {
	return permissions.Options{
		Bus: a.Bus, Attended: services.Attended,
		ConfigDir: a.Config.ConfigDir, StateDir: a.Config.StateDir, Home: a.Config.Getenv("HOME"), Credentials: a.Config.CredentialFiles(),
		CanSandbox: func() bool { return sandbox.Probe().Available }, HookScripts: a.Config.HookScripts(),
	}
}

// OnClose adds functions for Close to call, which a fatal signal also leads to.
func (a *App) OnClose(closers ...func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closers = append(a.closers, closers...)
}

// Close leaves the bus and ends all commands. A turn that is still open is left
// for a resume: the bus goes first, so nothing of the shutdown is recorded.
func (a *App) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.Bus.Close()
	for _, closer := range a.closers {
		closer()
	}
	a.closers = nil
}
