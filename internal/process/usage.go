package process

import (
	"syscall"
	"time"
)

// Usage is what a command and all that it started hold and have used.
type Usage struct {
	Memory int64 // resident bytes
	CPU    time.Duration
}

// PID names the command to [Measure], in any process.
func (p *Process) PID() int { return p.child.PID }

// Measure returns the usage of a running command.
func Measure(pid int) Usage { return usageOf(newFamily(pid).members()) }

// Pause holds the command still for a time, or until it ends or resume is closed.
func (p *Process) Pause(pause time.Duration, resume <-chan struct{}) {
	if p.Ended() {
		return
	}
	held := newFamily(p.child.PID)
	held.signal(syscall.SIGSTOP)
	select {
	case <-time.After(pause):
	case <-p.done:
	case <-resume:
	}
	held.signal(syscall.SIGCONT)
}
