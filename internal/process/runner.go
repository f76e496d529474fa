// Package process runs commands that never outlive Kamaji.
//
// Each command leads its own Unix session. So it has no terminal, and all that it starts can be found, even in another
// process group.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// sweepInterval is how soon an empty session is forgotten: long before the system could reuse its id.
const sweepInterval = time.Second

const maxMisses = 5 // sweeps in which a process group exists but is not in the process table

// Runner starts commands. It opens nothing until the first.
type Runner struct {
	environ  []string
	bashes   func() []string
	watchdog watchdog
	sandbox  *sandbox.Sandbox

	starting sync.RWMutex // held for writing by Close, which must miss no process
	closed   bool

	mu       sync.Mutex
	sessions map[int]*Process
	sweeper  *time.Timer
}

// Folders are Kamaji's own folders, which are hidden from sandboxed commands.
type Folders struct {
	// State also keeps those commands' temporary files and caches. Without it they are in memory.
	State  string
	Others []string
}

// NewRunner returns a runner whose commands get an environment.
func NewRunner(environ []string) *Runner { return Folders{}.NewRunner(environ) }

// NewRunner returns a runner whose sandbox knows these folders.
func (f Folders) NewRunner(environ []string) *Runner {
	r := &Runner{environ: commandEnviron(environ), bashes: installedBashes, sessions: map[int]*Process{}}
	r.sandbox = sandbox.New(sandbox.Options{
		Private: append(slices.Clone(f.Others), f.State), State: f.State,
		Environ: variables(r.environ), Launch: r.startWrapped, LookPath: r.LookPath,
	})
	return r
}

// LookPath finds a program as a command would, or returns [os/exec.ErrNotFound].
func (r *Runner) LookPath(name string) (string, error) { return lookPath(name, r.environ) }

// Run runs a command until its first process ends. If ctx ends or the timeout passes first, all its processes are
// stopped. The error is ctx's, or why the command could not start; Exit reports a failure or a timeout.
func (r *Runner) Run(ctx context.Context, command Command) (Exit, error) {
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	p, err := r.Start(command)
	if err != nil {
		return Exit{}, err
	}
	return p.Finish(ctx, command.Timeout)
}

// Start starts a command, which runs until it ends, is stopped, or Kamaji ends.
func (r *Runner) Start(command Command) (*Process, error) {
	r.starting.RLock()
	defer r.starting.RUnlock()
	if r.closed {
		return nil, errors.New("not run: Kamaji is shutting down")
	}
	program, pipelines, err := r.prepare(command)
	if err != nil {
		return nil, err
	}
	streams, err := connect(command, pipelines)
	if err != nil {
		return nil, fmt.Errorf("make the command's pipes: %w", err)
	}
	defer streams.release()
	program.Files, program.Extra = streams.files, streams.reports
	child, err := r.launch(program, command.Scope)
	if errors.Is(err, syscall.E2BIG) {
		err = errors.New("the command is longer than this system allows; write it to a file and run that")
	}
	if err != nil {
		return nil, err
	}
	p := &Process{child: child, streams: streams, pipelines: pipelines, done: make(chan struct{})}
	r.mu.Lock()
	r.sessions[child.PID] = p
	r.mu.Unlock()
	go func() {
		p.end(child.Wait())
		r.sweepSoon()
	}()
	return p, nil
}

// prepare builds the program for a command, without its input and output.
func (r *Runner) prepare(command Command) (sandbox.Program, *pipelines, error) {
	program := sandbox.Program{Dir: cmp.Or(command.Dir, command.Scope.Workspace)}
	if info, err := os.Stat(program.Dir); err != nil || !info.IsDir() {
		return program, nil, fmt.Errorf("cannot run a command in %s: there is no such folder", program.Dir)
	}
	scope := command.Scope
	program.Env = sandbox.OverrideEnv(r.environ, slices.Concat([]string{"PWD=" + program.Dir}, command.Env, scope.Confinement.Env)...)
	if copied := copypath.Of(scope.Workspace, scope.Origin); !copied.Mounts() || !scope.Confinement.Sandbox {
		program.Env = sandbox.OverrideEnv(program.Env, copied.Environ(program.Env)...)
	}
	prelude := register
	if scope.Confinement.Sandbox {
		prelude = ""
	}
	argv, watched, err := command.commandLine(r.shellFor(scope.Workspace), prelude, program.Env)
	program.Argv = argv
	return program, watched, err
}

func (r *Runner) launch(program sandbox.Program, scope Scope) (sandbox.Child, error) {
	if !scope.Confinement.Sandbox {
		return r.watchdog.start(program)
	}
	return r.sandbox.Start(program, scope.rules())
}

// Temporary returns the /tmp that commands have in a scope.
func (r *Runner) Temporary(scope Scope) sandbox.Temporary {
	if !scope.Confinement.Sandbox {
		return sandbox.Temporary{}
	}
	return r.sandbox.Temporary(scope.rules())
}

// startWrapped starts a program that enters the sandbox by itself.
func (r *Runner) startWrapped(program sandbox.Program) (sandbox.Child, error) {
	program.Argv = execArgv(register, program.Argv)
	return r.watchdog.start(program)
}

// sweepSoon delays reading the process table, so that no command waits for it and many share one read.
func (r *Runner) sweepSoon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sweeper == nil && len(r.sessions) > 0 {
		r.sweeper = time.AfterFunc(sweepInterval, r.sweep)
	}
}

// sweep forgets the commands that have no process left.
func (r *Runner) sweep() {
	r.mu.Lock()
	r.sweeper = nil
	ended := slices.DeleteFunc(slices.Collect(maps.Values(r.sessions)), func(p *Process) bool { return !p.Ended() })
	r.mu.Unlock()
	alive := map[int]bool{}
	for _, entry := range processTable() {
		alive[entry.session] = true
	}
	for _, p := range ended {
		// Reading the table is not atomic, so it can miss a process that forks meanwhile. A group of zombies exists
		// too, however, so the group counts only for a few sweeps.
		if alive[p.child.PID] || p.groupExists() && p.misses.Add(1) < maxMisses {
			r.sweepSoon()
			continue
		}
		p.gone.Store(true)
		if p.child.Network != nil {
			p.child.Network.Release()
		}
		r.watchdog.release(p.child.PID)
		r.mu.Lock()
		delete(r.sessions, p.child.PID)
		r.mu.Unlock()
	}
}

// Close ends every command, and all that they left running.
func (r *Runner) Close() {
	r.starting.Lock()
	defer r.starting.Unlock()
	r.closed = true
	r.mu.Lock()
	sessions := slices.Collect(maps.Keys(r.sessions))
	clear(r.sessions)
	r.mu.Unlock()
	if len(sessions) > 0 {
		newProcessTree(sessions...).stop()
	}
	r.watchdog.close()
	r.sandbox.Close()
}
