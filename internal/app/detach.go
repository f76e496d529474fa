package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger/queue"
)

// DetachedCommand is the hidden command that calls [RunDetached].
const DetachedCommand = "detached"

// order is a detached process's standard input. Its environment is inherited, and is stored nowhere.
type order struct {
	Flags   map[string][]string  `json:"flags"`
	Request protocol.TurnRequest `json:"request"`
}

// receipt is all of its standard output.
type receipt struct {
	Outcome protocol.Outcome `json:"outcome"`
	Error   string           `json:"error,omitempty"`
	Kind    string           `json:"kind,omitempty"`
}

// launch starts a process with no terminal for a turn, and returns once that has recorded or refused the turn.
func (a *App) launch(request protocol.TurnRequest) (protocol.Outcome, error) {
	input, err := json.Marshal(order{Flags: flagsFor(a.Config, request), Request: request})
	if err != nil {
		return protocol.Outcome{}, err
	}
	log, err := openLog(a.Config)
	if err != nil {
		return protocol.Outcome{}, err
	}
	defer log.Close()
	command := &exec.Cmd{
		Args: []string{"kamaji", DetachedCommand, request.Session}, Stdin: bytes.NewReader(input), Stderr: log,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	output, err := start(command)
	if err != nil {
		return protocol.Outcome{}, fmt.Errorf("start a process for the turn: %w", err)
	}
	var got receipt
	if json.NewDecoder(output).Decode(&got) != nil {
		return protocol.Outcome{}, fmt.Errorf("the process for the turn ended as it started (%w); see %s", command.Wait(), log.Name())
	}
	if got.Kind != "" {
		_ = command.Wait() // the receipt has the cause
		return protocol.Outcome{}, bus.DecodeError(got.Kind, got.Error)
	}
	go func() { _ = command.Wait() }() // leaves no zombie in a process that stays
	return got.Outcome, nil
}

func start(command *exec.Cmd) (output io.Reader, err error) {
	// A pipe or a lock that the shell left open must not be held for as long as the turn runs.
	inherited, _ := os.ReadDir("/dev/fd")
	for _, entry := range inherited {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	if command.Path, err = os.Executable(); err != nil {
		return nil, err
	}
	if output, err = command.StdoutPipe(); err != nil {
		return nil, err
	}
	return output, command.Start()
}

// flagsFor leaves out the rules, which the request has. A resumed turn has all its settings on record.
func flagsFor(c *config.Config, request protocol.TurnRequest) map[string][]string {
	flags := map[string][]string{}
	for _, key := range config.Keys() {
		if c.FromFlag(key.Name) && !key.Repeat && (!request.Resume || key.Name == "nats") {
			flags[key.Name] = []string{fmt.Sprint(c.Value(key))}
		}
	}
	return flags
}

// openLog opens the file that gets what a detached process could not record.
func openLog(c *config.Config) (*os.File, error) {
	const most = 1 << 20
	path, flags := filepath.Join(c.StateDir, "detached.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > most {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(path, flags, 0o600)
}

// RunDetached is the whole life of a process that [App.launch] started. serve starts its services. While the turn
// is queued, the process has none and is off the bus. SIGTERM leaves the turn open, as it does that of any process.
func RunDetached(ctx context.Context, in io.Reader, out io.Writer, serve func(*App) error) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(terminated, func() { abandon(bus.ErrAbandoned) })
	var given order
	if err := json.NewDecoder(in).Decode(&given); err != nil {
		return bus.Invalid("this command is Kamaji's own; use `kamaji run --detach`")
	}
	p := &detachedProcess{workspace: given.Request.Workspace, flags: given.Flags, serve: serve}
	var ticket *queue.Ticket
	recorded := false
	err := p.withApp(ctx, func(a *App) (err error) {
		if rights := &given.Request.Settings.Rights; given.Request.Resume { // it may come from another workspace
			rights.Deny = slices.Compact(slices.Sorted(slices.Values(slices.Concat(rights.Deny, a.Config.Deny))))
		}
		ticket, err = a.running.RunDetached(ctx, given.Request, func(outcome protocol.Outcome) {
			recorded = true
			_ = json.NewEncoder(out).Encode(receipt{Outcome: outcome}) // the turn goes on if nobody reads it
		})
		return err
	})
	if !recorded {
		return json.NewEncoder(out).Encode(receipt{Error: err.Error(), Kind: bus.KindOf(err)})
	}
	if ticket != nil {
		err = p.waitAndRun(ctx, ticket)
	}
	if errors.Is(err, queue.ErrWithdrawn) || ctx.Err() != nil {
		return nil
	}
	return err
}

type detachedProcess struct {
	workspace string
	flags     map[string][]string
	serve     func(*App) error

	config *config.Config
	loaded time.Time
}

// load keeps the last settings if it fails. They do for the limit, but no turn starts with them.
func (p *detachedProcess) load() error {
	c, err := config.Load(p.workspace, os.Getenv, p.flags)
	p.config, p.loaded = cmp.Or(c, p.config), time.Now()
	return err
}

func (p *detachedProcess) withApp(ctx context.Context, use func(*App) error) error {
	if err := p.load(); err != nil {
		return err
	}
	a, err := Open(ctx, p.config)
	if err != nil {
		return err
	}
	defer a.Close()
	defer context.AfterFunc(ctx, a.Close)()
	if err := p.serve(a); err != nil {
		return err
	}
	return use(a)
}

func (p *detachedProcess) waitAndRun(ctx context.Context, ticket *queue.Ticket) error {
	const reloadAfter = 2 * time.Second
	debug.FreeOSMemory()
	err := ticket.Wait(ctx, func() int {
		if time.Since(p.loaded) > reloadAfter {
			_ = p.load()
		}
		return p.config.MaxTasks
	})
	if err != nil {
		return err
	}
	return p.withApp(ctx, func(a *App) error {
		if err := a.RollBackCutOff(ctx); err != nil {
			return err
		}
		return a.running.RunQueued(ctx, ticket, a.Resume(ticket.Session))
	})
}
