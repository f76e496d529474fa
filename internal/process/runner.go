// Package process runs commands that never outlive Kamaji.
//
// Each command leads a session of its own, which leaves it no terminal and names
// all that it starts, even what moves to another process group.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/workspace/copypath"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// sweepInterval is how soon a session that has emptied is forgotten. It is far
// less than a system takes to use the session's number again.
const sweepInterval = time.Second

const maxMisses = 5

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

// Folders are Kamaji's own, into which sandboxed commands cannot see.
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
		Private: append(slices.Clone(f.Others), f.State), State: f.State, Environ: variables(r.environ), Launch: r.startWrapped, LookPath: r.LookPath,
	})
	return r
}

// LookPath finds a program as a command would. The error is an
// [os/exec.ErrNotFound].
func (r *Runner) LookPath(name string) (string, error) { return lookPath(name, r.environ) }

// Run runs a command and returns when its first process ends. If ctx ends or the
// time is up before that, all that it started is stopped. The error is ctx's, or
// why the command could not start; a failure or a timeout is told by the Exit.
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

// prepare returns the process that runs a command, but for its files.
func (r *Runner) prepare(command Command) (sandbox.Program, *pipelines, error) {
	program := sandbox.Program{Dir: cmp.Or(command.Dir, command.Scope.Workspace)}
	if err := checkDir(program.Dir); err != nil {
		return program, nil, err
	}
	program.Env = sandbox.OverrideEnv(r.environ, slices.Concat([]string{"PWD=" + program.Dir}, command.Env, command.Scope.Confinement.Env)...)
	if copied := copypath.Of(command.Scope.Workspace, command.Scope.Origin); !copied.Mounts() || !command.Scope.Confinement.Sandbox {
		program.Env = sandbox.OverrideEnv(program.Env, copied.Environ(program.Env)...)
	}
	prelude := register
	if command.Scope.Confinement.Sandbox {
		prelude = ""
	}
	invoked, err := command.invoke(r.shellFor(command.Scope.Workspace), prelude, program.Env)
	program.Argv = invoked.argv
	return program, invoked.pipelines, err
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

// sweepSoon puts off the look at the process table, so that no command waits for
// it and many share one.
func (r *Runner) sweepSoon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sweeper == nil && len(r.sessions) > 0 {
		r.sweeper = time.AfterFunc(sweepInterval, r.sweep)
	}
}

// sweep forgets the commands of which nothing is left.
func (r *Runner) sweep() {
	r.mu.Lock()
	r.sweeper = nil
	ended := slices.DeleteFunc(slices.Collect(maps.Values(r.sessions)), func(p *Process) bool { return !p.Ended() })
	r.mu.Unlock()
	alive := map[int]bool{}
	for _, entry := range table() {
		alive[entry.session] = true
	}
	for _, p := range ended {
		// The table is not read in an instant, and can miss what forks meanwhile. But
		// a group of zombies exists too, so that is believed only for a while.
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
		newFamily(sessions...).stop()
	}
	r.watchdog.close()
	r.sandbox.Close()
}
