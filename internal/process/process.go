package process

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// patience is how long Stop waits to hear that a killed command has ended.
const patience = 5 * time.Second

// Exit is how a command ended.
type Exit struct {
	Code     int            // 128 plus the signal's number, if one ended it
	Signal   syscall.Signal // zero if none did
	TimedOut bool
	// PipeFailures are the first few commands that failed before a pipe, which Code
	// does not show. A command that was stopped has none.
	PipeFailures []events.PipeFailure
	// Refused says why a sandboxed command was kept from each host that it was.
	Refused []string
	// Kept says which files it was kept from changing, and why.
	Kept []string
	// SetAside names the protected paths that a sandboxed command created. Each
	// now ends in [sandbox.SetAsideSuffix].
	SetAside  []string
	Discarded sandbox.Discarded
	Sight     sandbox.Sight
}

// Process is a command that was started.
type Process struct {
	child     sandbox.Child
	streams   *streams
	pipelines *pipelines
	stopped   atomic.Bool
	ending    sync.Once
	done      chan struct{}
	exit      Exit // set before done is closed
	misses    atomic.Int32
	gone      atomic.Bool // nothing is left, and the number may be another's
}

func (p *Process) end(status syscall.WaitStatus) {
	p.ending.Do(func() {
		p.streams.settle()
		p.exit.Code = status.ExitStatus()
		if !p.stopped.Load() {
			p.exit.PipeFailures = p.pipelines.failed()
		}
		if p.child.Network != nil {
			p.exit.Refused = p.child.Network.Refusals()
		}
		if p.child.Refused != nil {
			p.exit.Kept = p.child.Refused()
		}
		p.exit.Sight = p.child.Sight
		if p.child.Settle != nil {
			p.exit.Discarded = p.child.Settle()
		}
		if status.Signaled() {
			p.exit.Code, p.exit.Signal = 128+int(status.Signal()), status.Signal()
		}
		close(p.done)
	})
}

// Done is closed when the first process has ended and its output is written.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns when Done is closed.
func (p *Process) Wait() Exit {
	<-p.done
	return p.exit
}

// Finish is the rest of [Runner.Run] for a command that was started.
func (p *Process) Finish(ctx context.Context, timeout time.Duration) (exit Exit, err error) {
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	timedOut := false
	select {
	case <-p.done:
	case <-expired:
		timedOut = true
		p.Stop()
	case <-ctx.Done():
		err = ctx.Err()
		p.Stop()
	}
	exit = p.Wait()
	exit.TimedOut, exit.SetAside = timedOut, p.SetAside()
	return exit, err
}

// SetAside renames the protected paths that have appeared since a sandboxed
// command started, and lists them. It is for the moments after a start: later,
// they may well be the user's work.
func (p *Process) SetAside() []string {
	if p.child.SetAside == nil {
		return nil
	}
	return p.child.SetAside()
}

// Background says that nothing waits for the command's end. The user may be at work
// in the repository meanwhile, so a sandboxed one loses the right to write in git's folder.
func (p *Process) Background() {
	if p.child.Seal != nil {
		p.child.Seal()
	}
}

// Running reports whether the command, or anything that it started, is running.
func (p *Process) Running() bool {
	if !p.Ended() {
		return true
	}
	// The first two spare most commands a look at the process table.
	return !p.gone.Load() && (p.streams.open() || p.groupExists()) && len(newFamily(p.child.PID).members()) > 0
}

// Stop ends the command and all that it started, and returns when they are gone.
func (p *Process) Stop() {
	if p.gone.Load() {
		return
	}
	p.stopped.Store(true)
	newFamily(p.child.PID).stop()
	select {
	case <-p.done:
	case <-time.After(patience):
		p.end(sandbox.Killed) // what cannot be killed must not hold the call for ever
	}
}

// Ended reports whether Done is closed.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

func (p *Process) groupExists() bool { return syscall.Kill(-p.child.PID, 0) == nil }
