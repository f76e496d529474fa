package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
)

// detachedProcesses lists this user's own, by their home. It finds none without /proc.
func (u user) detachedProcesses() (pids []int) {
	folders, _ := filepath.Glob("/proc/[0-9]*")
	for _, folder := range folders {
		if strings.HasPrefix(u.Get(folder+"/cmdline"), binaryName+"\x00"+app.DetachedCommand+"\x00") &&
			strings.Contains(u.Get(folder+"/environ"), "HOME="+u.Env["HOME"]+"\x00") {
			pid, _ := strconv.Atoi(filepath.Base(folder))
			pids = append(pids, pid)
		}
	}
	return pids
}

// killDetached stops them all before it kills any, as a power cut would, so that none takes another's place in the queue.
func (u user) killDetached() {
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGKILL} {
		for _, pid := range u.detachedProcesses() {
			_ = syscall.Kill(pid, signal) // it may have ended
		}
	}
	kamajitest.Eventually(u.T, "the detached processes to end", func() bool { return len(u.detachedProcesses()) == 0 })
}

// detached starts tasks past the limit, and kills the commands that start and resume them, and their own processes.
func (r *trial) detached() {
	const tasks = 3
	r.Env["KAMAJI_MAX_TASKS"] = "1"
	r.T.Cleanup(r.killDetached)
	var printed []string
	for attempt := 0; len(printed) < tasks; attempt++ {
		p, killed := r.strike(free("run", "--detach", fmt.Sprint("task", attempt))...)
		if !killed {
			r.expect(p, 0)
		}
		printed = append(printed, strings.Fields(p.out.String())...)
		r.killSomeDetached()
	}
	var list []client.Summary
	isOpen := func(s client.Summary) bool { return s.Status != client.Idle }
	kamajitest.Eventually(r.T, "every task to end", func() bool {
		quiet := len(r.detachedProcesses()) == 0 // one whose starter was killed may still record its task
		list = r.listed("--workspace", ".")
		for _, s := range list {
			if s.Status == client.Interrupted {
				r.resumeDetached(s.ID)
			}
		}
		r.killSomeDetached()
		return quiet && !slices.ContainsFunc(list, isOpen)
	})
	for _, id := range printed {
		if !slices.ContainsFunc(list, func(s client.Summary) bool { return s.ID == id }) {
			r.T.Errorf("the id %s was printed, and its task is lost", id)
		}
	}
	for _, s := range list {
		r.expect(r.start("attach", s.ID), 0, "finished")
		r.holds(s.Title, "one\n")
		r.audit(s.ID)
	}
}

func (r *trial) resumeDetached(id string) {
	// A process whose starter was killed may have taken the session meanwhile.
	p, killed := r.strike("resume", "--detach", id)
	if said := p.err.String(); !killed && !strings.Contains(said, "in another process") && !strings.Contains(said, "is queued") {
		r.expect(p, 0)
	}
}

// killSomeDetached now and then kills all, as a reboot does.
func (r *trial) killSomeDetached() {
	time.Sleep(time.Duration(r.random.IntN(100)) * time.Millisecond)
	all := r.random.IntN(10) == 0
	for _, pid := range r.detachedProcesses() {
		if (all || r.random.IntN(8) == 0) && syscall.Kill(pid, syscall.SIGKILL) == nil {
			r.mu.Lock()
			r.kills["detached process"]++
			r.mu.Unlock()
		}
	}
}
