package tool

import (
	"context"
	"io"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/sandbox"
	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// Call is the context in which a tool is used.
type Call struct {
	Workspace string // absolute, with links resolved
	Origin    string // the workspace that this one is a copy of, if any
	Root      string // the top-level session of the agent's tree
	Session   string
	ID        string
	// ForPerson is set when a person, not a model, reads the output.
	ForPerson bool
	// Scripted is set when no model made the call: a person or a workflow did.
	Scripted bool
	// OutputLimit is how many bytes the reader can take. Longer output is clipped
	// in the middle, so a tool that pages should stop short of it.
	OutputLimit int
	// Secrets are masked in all output. A tool must not write a mask into a file.
	Secrets secrets.Set
	// Seen holds the content hash that the agent last saw of each file that the
	// call writes. A file that it has not seen is absent. A preview gets it only
	// if an earlier one failed, or showed that a file has changed.
	Seen map[string]string
	// Check and Judging are as in [protocol.Job].
	Check   events.CheckDefinition
	Judging bool

	// Temporary, if set, returns the /tmp that the agent's commands have.
	Temporary func() sandbox.Temporary
	// Kind is that of the tool that was called.
	Kind Kind

	// The rest is set only for Run.

	// Request is the call as the agent made it.
	Request protocol.RunRequest
	// Approved is the effects that the ledger shows allowed.
	Approved    events.Effects
	Confinement events.Confinement
	// Planned is the edits that the preview gave when the call was approved.
	Planned []events.Edit
	// Stream takes output as it is produced.
	Stream Stream
	Host   Host
	// Gate decides the hosts that its sandboxed commands want to reach.
	Gate proxy.Gate
	// Recorder is notified of those commands' writes, if the call may change files.
	Recorder sandbox.Recorder
}

// Stream shows output live, and keeps it for a resume after a crash. It takes
// any bytes, in any amount, and is safe for concurrent use.
type Stream interface {
	io.Writer
	// Text returns what was written, as clean and bounded text.
	Text() string
}

// Host is what the worker does for a running tool.
type Host interface {
	// Permits judges effects that could not be known in advance, such as a
	// redirect's host. It asks nobody: a question counts as no. The grants are
	// allow rules that hold for this judgement alone.
	Permits(ctx context.Context, effects events.Effects, grants ...string) bool
	// Hidden returns the files that the calling agent may not read without asking.
	Hidden(ctx context.Context) protocol.Hidden
	// Denies reports whether a current deny rule covers a past call, or could cover
	// what that call read.
	Denies(ctx context.Context, past events.PermissionDecided) bool
	// Tools lists the tools that the calling agent could use.
	Tools(ctx context.Context) ([]protocol.ToolInfo, error)
	// Discover has each [Source] learn what Tools cannot list yet, which may start
	// programs. It describes what had to be skipped.
	Discover(ctx context.Context) (problems []string)
	// FullOutput returns the whole output of an earlier call in the agent's tree,
	// by the id that its clipped output gave.
	FullOutput(ctx context.Context, id string) (string, error)
}

// Scope holds the limits for the commands that a running call starts.
func (c *Call) Scope() process.Scope {
	return process.Scope{
		Workspace: c.Workspace, Session: c.Root, Origin: c.Origin, Confinement: c.Confinement, Gate: c.Gate, Recorder: c.Recorder,
	}
}
