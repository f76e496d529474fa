package protocol

import (
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
)

// ReadProject takes a workspace. The workers answer, for only they have its files.
var ReadProject = bus.Endpoint[string, Project]{Subject: "project.read"}

// Project is what users have written for the agents of a workspace.
type Project struct {
	// Personas are in the order in which one replaces another.
	Personas []File `json:"personas,omitempty"`
	// Unlisted tells of the folders of personas that could not be read.
	Unlisted []string `json:"unlisted,omitempty"`
	// Instructions run from the user's own down to the workspace's.
	Instructions []File `json:"instructions,omitempty"`
	Skills       string `json:"skills,omitempty"` // their names and descriptions
	System       string `json:"system"`           // the operating system
}

// File is a file's text, or why it cannot be had.
type File struct {
	Path    string `json:"path"`
	Text    string `json:"text,omitempty"`
	Problem string `json:"problem,omitempty"`
	// Target is where a repository's file leads, if it is a link of either kind.
	Target string `json:"target,omitempty"`
	// Untrusted is set on a persona of the workspace that the user has not trusted.
	Untrusted bool `json:"untrusted,omitempty"`
}

// Inspect tells where a turn is about to work. It changes nothing.
var Inspect = bus.Endpoint[InspectRequest, Inspection]{Subject: "project.inspect"}

// InspectRequest says what is wanted of a workspace, and what may be told of it.
type InspectRequest struct {
	Standing Standing `json:"standing"`
	// Status asks for git's list of changes, which takes longer than the branch.
	Status bool `json:"status,omitempty"`
	// Check, if set, asks for the files that define that check.
	Check *CheckInput `json:"check,omitempty"`
	// Prompt is searched for the names of files.
	Prompt string `json:"prompt,omitempty"`
	// Unreadable is as in [events.Confinement].
	Unreadable []string `json:"unreadable,omitempty"`
}

// Inspection is a workspace as it is now.
type Inspection struct {
	Shell  string `json:"shell"`
	Branch string `json:"branch,omitempty"` // empty outside a repository
	Status string `json:"status,omitempty"` // in words; empty if it is not known
	// Check has no command if there is none, and NoCheck then says why.
	Check   events.CheckDefinition `json:"check"`
	NoCheck string                 `json:"no_check,omitempty"`
	Named   []NamedFile            `json:"named,omitempty"`
}

// NamedFile is a file of the workspace that a prompt names.
type NamedFile struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
}
