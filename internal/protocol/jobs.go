package protocol

import (
	"time"

	"github.com/kamaji/kamaji/bus"
)

// Jobs lists the background jobs that a process holds for a tree, oldest first. Only a process that has any
// answers, at the tree's [JobsAddress].
var Jobs = bus.Endpoint[JobsRequest, []BackgroundJob]{Subject: "tools.jobs"}

// JobsAddress reaches the process that holds a tree's jobs.
func JobsAddress(root string) string { return "jobs." + bus.Token(root) }

// JobsRequest names a top-level session.
type JobsRequest struct {
	Root string `json:"root"`
	Stop string `json:"stop,omitempty"` // a job to stop first
}

// BackgroundJob is a command that went on after its call.
type BackgroundJob struct {
	ID       string    `json:"id"`
	Session  string    `json:"session"`
	Command  string    `json:"command"`
	Started  time.Time `json:"started"`
	Running  bool      `json:"running,omitempty"`
	Stopped  bool      `json:"stopped,omitempty"`
	ExitCode int       `json:"exit_code,omitempty"`
	Output   string    `json:"output,omitempty"` // its end, whether or not the agent has read it
}
