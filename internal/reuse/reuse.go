// Package reuse runs short jobs on goroutines that have run others. A new goroutine
// copies its stack several times as it grows, as it does in encoding JSON.
package reuse

import "sync/atomic"

// maxIdle is what one session's step keeps busy, and a little more.
const maxIdle = 8

var (
	jobs = make(chan func())
	idle atomic.Int32
)

// Go is the go statement: it never waits, however many jobs are running.
func Go(job func()) {
	select {
	case jobs <- job:
	default:
		go work(job)
	}
}

func work(job func()) {
	for {
		job()
		if idle.Add(1) > maxIdle {
			idle.Add(-1)
			return
		}
		job = <-jobs
		idle.Add(-1)
	}
}
