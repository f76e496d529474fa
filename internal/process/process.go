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

// stopTimeout is how long Stop waits for a killed command to end.
const stopTimeout = 5 * time.Second

// Exit is how a command ended.
type Exit struct {
	Code     int            // 128 plus the signal's number, if one ended it
	Signal   syscall.Signal // zero if none did
	TimedOut bool
	// PipeFailures are the first few commands that failed before a pipe, which Code
	// does not show. A command that was stopped has none.
	PipeFailures []events.PipeFailure
	// RefusedHosts has the reason for each host that the sandbox refused.
	RefusedHosts []string
	// RefusedWrites has the reason for each write that the sandbox refused.
	RefusedWrites []string
	// Quarantined lists the protected paths that a sandboxed command created, now renamed with [sandbox.QuarantineSuffix].
	Quarantined []string
	Discarded   sandbox.Discarded
	Visibility  sandbox.Visibility
}

// Process is a command that was started.
type Process struct {
	child     sandbox.Child
	streams   *streams
	pipelines *pipelines
	stopped   atomic.Bool
	endOnce   sync.Once
	done      chan struct{}
	exit      Exit // set before done is closed
	misses    atomic.Int32
	gone      atomic.Bool // no process is left, and the pid may have been reused
}

func (p *Process) end(status syscall.WaitStatus) {
	p.endOnce.Do(func() {
		p.streams.drain()
		p.exit.Code = status.ExitStatus()
		if !p.stopped.Load() {
			p.exit.PipeFailures = p.pipelines.failed()
		}
		if p.child.Network != nil {
			p.exit.RefusedHosts = p.child.Network.Refusals()
		}
		if p.child.Refused != nil {
			p.exit.RefusedWrites = p.child.Refused()
		}
		p.exit.Visibility = p.child.Visibility
		if p.child.ApplyStaged != nil {
			p.exit.Discarded = p.child.ApplyStaged()
		}
		if status.Signaled() {
			p.exit.Signal = status.Signal()
			p.exit.Code = 128 + int(p.exit.Signal)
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
	exit.TimedOut = timedOut
	exit.Quarantined = p.Quarantine()
	return exit, err
}

// Quarantine renames the protected paths that have appeared since a sandboxed command started, and lists them. Call it
// soon after the start: later, such a path may be the user's work.
func (p *Process) Quarantine() []string {
	if p.child.Quarantine == nil {
		return nil
	}
	return p.child.Quarantine()
}

// Background marks the command as one that nothing waits for. The user may work in the repository meanwhile, so git's
// folder becomes read-only to a sandboxed command.
func (p *Process) Background() {
	if p.child.ProtectGitFolder != nil {
		p.child.ProtectGitFolder()
	}
}

// Running reports whether the command, or anything that it started, is running.
func (p *Process) Running() bool {
	if !p.Ended() {
		return true
	}
	// The first two checks let most commands skip reading the process table.
	return !p.gone.Load() && (p.streams.open() || p.groupExists()) && len(newProcessTree(p.child.PID).members()) > 0
}

// Stop ends the command and all that it started, and returns when they are gone.
func (p *Process) Stop() {
	if p.gone.Load() {
		return
	}
	p.stopped.Store(true)
	newProcessTree(p.child.PID).stop()
	select {
	case <-p.done:
	case <-time.After(stopTimeout):
		p.end(sandbox.Killed) // an unkillable process must not block the call for ever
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

// Usage is the resources of a command and its descendants.
type Usage struct {
	Memory int64 // resident bytes
	CPU    time.Duration
}

// PID identifies the command to [Measure], in any process.
func (p *Process) PID() int { return p.child.PID }

// Measure returns the usage of a running command.
func Measure(pid int) Usage { return usageOf(newProcessTree(pid).members()) }

// Pause suspends the command for a time, or until it ends or resume is closed.
func (p *Process) Pause(pause time.Duration, resume <-chan struct{}) {
	if p.Ended() {
		return
	}
	tree := newProcessTree(p.child.PID)
	tree.signal(syscall.SIGSTOP)
	select {
	case <-time.After(pause):
	case <-p.done:
	case <-resume:
	}
	tree.signal(syscall.SIGCONT)
}
