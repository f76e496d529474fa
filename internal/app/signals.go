package app

import (
	"os"
	"os/signal"
	"syscall"
)

// Suspend stops the process until it is continued, and leaves the bus to the
// other processes meanwhile.
func (a *App) Suspend() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	a.Bus.ReleaseDuring(func() {
		if syscall.Kill(os.Getpid(), syscall.SIGSTOP) == nil {
			<-continued // the stop may take hold only after Kill returns
		}
	})
}

// HandleJobControl makes Ctrl+Z safe for the other processes on the bus.
func (a *App) HandleJobControl() {
	stops := make(chan os.Signal, 1)
	signal.Notify(stops, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	go func() {
		for range stops {
			a.Suspend()
			select {
			case <-stops: // a background read raises its signal again and again
			default:
			}
		}
	}()
}

// HandleSignals handles job control too. On SIGTERM or SIGHUP it hands the bus over
// and calls exit with the status, which leaves an open turn to be resumed.
func (a *App) HandleSignals(exit func(status int)) {
	a.HandleJobControl()
	ends := make(chan os.Signal, 1)
	signal.Notify(ends, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(ends, syscall.SIGHUP)
	}
	go func() {
		number, _ := (<-ends).(syscall.Signal)
		a.Close()
		exit(128 + int(number))
	}()
}

// SuspendJob does what Ctrl+Z does on a terminal that is not in raw mode, and
// returns when the job is continued. It signals the whole process group, because
// a shell waits for all of it, `go run` too. It relies on [App.HandleSignals].
func (a *App) SuspendJob() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if syscall.Kill(0, syscall.SIGTSTP) == nil {
		<-continued
	}
}
