package protocol

import (
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
)

// A child agent's private copy of a workspace. The workers remove it once they hear, on
// [Recorded], that the call which merged it has its result. After a conflict it stays.
var (
	// CopyWorkspace makes the copy. Asked again, it finds the same one.
	CopyWorkspace = bus.Endpoint[CopyRequest, Copied]{Subject: "tools.copy", Once: true}
	// MergeCopy brings the copy's changes into the workspace, all or none. Asked
	// again after it succeeded, it changes nothing and gives the same reply.
	MergeCopy = bus.Endpoint[CopyRequest, Merged]{Subject: "tools.merge", Once: true}
	// RemoveCopies removes the copies of all the session's children, and replies once they are gone.
	RemoveCopies = bus.Endpoint[CopyRequest, struct{}]{Subject: "tools.remove-copies", Once: true}
)

// CopyRequest names a copy by the call that delegates.
type CopyRequest struct {
	CallRef
	Workspace string `json:"workspace"` // the parent's, which may be a copy too
	Child     string `json:"child"`     // the child's session
	// Renew has a copy made again from the workspace as it is now, with those of its changes that merge.
	Renew bool `json:"renew,omitempty"`
	// Partial has a merge take the files that merge, and leave the others.
	Partial bool `json:"partial,omitempty"`
	// These find the worker.
	Project string `json:"project,omitempty"`
	Root    string `json:"root,omitempty"`
}

// Copied is a copy that is ready.
type Copied struct {
	Path string `json:"path"`
	// Lacks is what the original has, and the copy has not.
	Lacks []events.LeftOut `json:"lacks,omitempty"`
	// Unmerged holds the changes that a renewal could not carry over.
	Unmerged
}

// Unmerged is a child's changes to files that have changed in the workspace too.
type Unmerged struct {
	Conflicts []string `json:"conflicts,omitempty"`
	Diff      string   `json:"diff,omitempty"`
}

// Merged is how a merge ended. With conflicts, nothing was merged unless it was partial.
type Merged struct {
	// FileHistory belongs on the delegating call's result.
	events.FileHistory
	Unmerged
	// Failure is why the files could not be written. All of the work is then unmerged.
	Failure string `json:"failure,omitempty"`
	// Refs hold the child's commits, in the workspace's repository.
	Refs []string `json:"refs,omitempty"`
	// Brought is set if git wrote files from other commits in the copy. They are merged with the rest.
	Brought bool `json:"brought,omitempty"`
	// Skipped is what no merge carries, and so goes with the copy.
	Skipped []events.LeftOut `json:"skipped,omitempty"`
}
