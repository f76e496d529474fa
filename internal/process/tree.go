package process

import (
	"syscall"
	"time"
)

const (
	// grace is the time between SIGTERM and SIGKILL, in which git, for example, removes its lock files.
	grace        = 500 * time.Millisecond
	pollInterval = 10 * time.Millisecond
	// killRounds bounds the wait for a process that is stuck in I/O, or now belongs to another user.
	killRounds = 100
)

type tableEntry struct{ pid, parent, session int }

// processTree is a set of Unix sessions: those of some commands, and any that their descendants have started.
type processTree map[int]bool

func newProcessTree(sessions ...int) processTree {
	t := processTree{}
	for _, session := range sessions {
		t[session] = true
	}
	return t
}

func (t processTree) members() []int { return t.among(processTable()) }

// among returns the tree's processes, and adds the sessions that they have started.
func (t processTree) among(entries []tableEntry) (pids []int) {
	found := map[int]bool{}
	for grew := true; grew; {
		grew = false
		for _, e := range entries {
			if !found[e.pid] && (t[e.session] || found[e.parent] && e.session == e.pid) {
				found[e.pid], t[e.session] = true, true
				grew = true
				pids = append(pids, e.pid)
			}
		}
	}
	return pids
}

// signal reports whether the tree had any process.
func (t processTree) signal(signal syscall.Signal) bool {
	pids := t.members() // before the kill, while parents still link to their children
	for session := range t {
		_ = syscall.Kill(-session, signal) // a group is signalled atomically, however fast it forks
	}
	for _, pid := range pids {
		if group, err := syscall.Getpgid(pid); err == nil && !t[group] {
			_ = syscall.Kill(pid, signal)
		}
	}
	return len(pids) > 0
}

// stop returns when every process is gone, or cannot be killed.
func (t processTree) stop() {
	alive := t.signal(syscall.SIGTERM)
	for deadline := time.Now().Add(grace); alive && time.Now().Before(deadline); alive = len(t.members()) > 0 {
		time.Sleep(pollInterval)
	}
	for round := 0; round < killRounds && t.signal(syscall.SIGKILL); round++ {
		time.Sleep(pollInterval)
	}
}
