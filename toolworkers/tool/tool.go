// Package tool is how a tool is declared: a name, a typed input that yields its
// schema, its effects, and a function.
package tool

import (
	"context"
	"encoding/json"
	"io"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/workspace/sandbox"
	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// Kind is the most that a tool can do. It chooses the tool's worker pool, and
// hides the tool from an agent that could never use it.
type Kind = protocol.ToolKind

const (
	Read    = protocol.KindRead
	Write   = protocol.KindWrite
	Command = protocol.KindCommand
	Network = protocol.KindNetwork
	Self    = protocol.KindSelf
)

// Definition declares a tool whose input is an Input. Its schema follows Input's
// json tags, where a field without omitempty is required, and its jsonschema
// tags, which are descriptions.
type Definition[Input any] struct {
	Name        string
	Aliases     []string // other names, with the same input
	Description string
	Family      string // groups it in listings
	Kind        Kind

	// Refine adds to the schema what tags cannot say, such as an enum or a minimum.
	Refine func(*jsonschema.Schema)
	// Unlisted names arguments that are accepted but left out of the schema that is
	// shown, which every request pays for.
	Unlisted []string
	// Synonyms maps other names that an argument is accepted under to its own.
	// A name that maps to "" is accepted and dropped. Letter case, underscores and
	// hyphens make no difference to a name.
	Synonyms map[string]string
	// Values maps other words for the choices of an enum to their own.
	Values map[string]string
	// Adapt converts arguments that need more than another name. It runs once synonyms
	// are resolved, before anything is checked, and may be nil.
	Adapt func(Arguments) error
	// FromText reads an input that is not a JSON object. It may be nil.
	FromText func(string) (Input, error)
	// IgnoresInput, for a tool with no arguments, makes it accept and discard any input.
	IgnoresInput bool

	// Subject is what the call is about, for its title. It may be nil.
	Subject func(Input) string
	// Effects names all that Run may touch, and may be nil if that is nothing.
	// It runs before any permission, so neither it nor its error may tell
	// anything of a file's content.
	Effects func(*Call, Input) (events.Effects, error)
	// Preview, for an edit, works the change out without making it. It may be nil.
	Preview func(context.Context, *Call, Input) (Preview, error)
	// Run does the work. Its error goes to the model, so it should say what to do
	// instead. A tool with no Run is one that the agent runs itself.
	Run func(context.Context, *Call, Input) (Result, error)
}

type Preview struct {
	Diff  string
	Edits []events.Edit
}

// ContentFreeError is a preview's failure that reveals nothing of a file's content. A call
// that would fail with one is refused without asking the user.
type ContentFreeError struct{ Err error }

func (e ContentFreeError) Error() string { return e.Err.Error() }
func (e ContentFreeError) Unwrap() error { return e.Err }

type Result struct {
	Title    string // replaces the call's title if set
	Metadata any    // a struct, encoded as JSON
	Output   string // clipped for the reader if necessary; the ledger keeps all of it
	Failed   bool   // the tool ran and the work failed, as with a non-zero exit
	Unknown  bool   // it was cut off, and may have taken effect
	Diff     string
	ExitCode *int
	Images   []Image
	// PipeFailures and Job are as in [events.ToolFinished].
	PipeFailures []events.PipeFailure
	Job          events.JobStatus
	// Follows names a job whose changes to files, since the last call that named it,
	// belong on this result.
	Follows FollowedJob
	// Seen maps each file that the agent now knows to its [events.ContentHash].
	Seen map[string]string
}

// FollowedJob is a command whose changes to files are recorded after its own call.
type FollowedJob struct {
	ID string
	// Ended is closed when it ends. It is nil once that is reported.
	Ended <-chan struct{}
}

type Image struct {
	Name      string
	MediaType string
	Data      []byte
}

// Tool is a declared tool, with its input type erased.
type Tool struct {
	Name        string
	Aliases     []string
	Description string
	Family      string
	Kind        Kind

	schema func() *schema
	bind   func(*Call, json.RawMessage) (*Invocation, error)
}

// Invocation is a call whose input is valid.
type Invocation struct {
	Plan    events.Plan
	Input   json.RawMessage                        // as a JSON object, in the schema's own terms
	Preview func(context.Context) (Preview, error) // nil unless the tool edits
	Run     func(context.Context) (Result, error)  // nil if the agent runs it
}

const titleLength = 160

// Define makes a tool. It does no work until the tool is used, so that a large
// registry costs nothing at start-up.
func Define[Input any](definition Definition[Input]) *Tool {
	t := definition.tool(sync.OnceValue(func() *schema { return schemaFor[Input](definition.Refine, definition.Unlisted) }))
	t.bind = func(call *Call, raw json.RawMessage) (*Invocation, error) {
		input, canonical, err := definition.decode(t.schema(), raw)
		if err != nil {
			return nil, err
		}
		return definition.invocation(call, input, canonical)
	}
	return t
}

func (d Definition[Input]) tool(schema func() *schema) *Tool {
	return &Tool{Name: d.Name, Aliases: d.Aliases, Description: d.Description, Family: d.Family, Kind: d.Kind, schema: schema}
}

func (d Definition[Input]) invocation(call *Call, input Input, canonical json.RawMessage) (*Invocation, error) {
	bound := &Invocation{Plan: events.Plan{Tool: d.Name, Title: d.Name}, Input: canonical}
	if d.Subject != nil {
		bound.Plan.Title = text.OneLine(d.Name+" "+d.Subject(input), titleLength)
	}
	if d.Effects != nil {
		var err error
		if bound.Plan.Effects, err = d.Effects(call, input); err != nil {
			return nil, err
		}
	}
	if d.Preview != nil {
		bound.Preview = func(ctx context.Context) (Preview, error) { return d.Preview(ctx, call, input) }
	}
	if d.Run != nil {
		bound.Run = func(ctx context.Context) (Result, error) { return d.Run(ctx, call, input) }
	}
	return bound, nil
}

func (t *Tool) Schema() json.RawMessage { return t.schema().encoded }

// Bind validates an input: a JSON object, or a JSON string in one of the tool's
// text forms. It changes nothing.
func (t *Tool) Bind(call *Call, input json.RawMessage) (*Invocation, error) {
	return t.bind(call, input)
}

// Source supplies tools that are known only at run time. Nothing is asked of it
// at start-up, nor for a name that a built-in tool has. It must be safe for
// concurrent use.
type Source interface {
	// Find returns nil for a name that is not the source's. A call is planned from
	// what it returns before any approval, so it starts nothing and never waits.
	Find(name string) *Tool
	// Tools lists what is known without starting anything.
	Tools() []*Tool
	// Discover learns what Tools cannot know yet, in a bounded time, and describes what
	// it had to skip. Before it starts a program, it asks wanted about the
	// prefix that all of that program's tools have.
	Discover(ctx context.Context, wanted func(prefix string) bool) (problems []string)
}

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
	Check     events.CheckDefinition
	RunsCheck bool

	// Temporary, if set, returns the /tmp that the agent's commands have.
	Temporary func() sandbox.Temporary
	Kind      Kind

	// The rest is set only for Run.

	Request protocol.RunRequest
	// Approved is the effects that the ledger shows allowed.
	Approved    events.Effects
	Confinement events.Confinement
	// Planned is the edits that the preview gave when the call was approved.
	Planned []events.Edit
	Stream  Stream
	Host    Host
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
	// FullOutput returns the whole output and the images of an earlier call in the agent's tree,
	// by the id that its clipped output gave.
	FullOutput(ctx context.Context, id string) (Result, error)
}

// Scope holds the limits for the commands that a running call starts.
func (c *Call) Scope() process.Scope {
	return process.Scope{
		Workspace: c.Workspace, Session: c.Root, Origin: c.Origin, Confinement: c.Confinement, Gate: c.Gate, Recorder: c.Recorder,
	}
}
