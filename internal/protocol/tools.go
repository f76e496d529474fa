package protocol

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/ledger"
)

var (
	ListTools = bus.Endpoint[ToolQuery, []ToolInfo]{Subject: "tools.list"}
	// CheckToolNames tells, for each of the query's names or tool rules, why it matches no
	// tool. The text is empty for one that does.
	CheckToolNames = bus.Endpoint[ToolQuery, []string]{Subject: "tools.names"}
	// PlanCall changes nothing.
	PlanCall = bus.Endpoint[Job, Planned]{Subject: "tools.plan"}
	// RunCall replies with the result so far if the call is cancelled.
	RunCall = bus.Endpoint[RunRequest, events.ToolFinished]{Subject: "tools.run", Once: true}
)

// FindWorker takes a workspace, and fails with [bus.ErrGone] unless a worker serves
// it. In a serve process, so may any request for the workers.
var FindWorker = bus.Endpoint[string, string]{Subject: "tools.find"}

// ListProblems names the personas, skills and tools that are skipped, and why.
var ListProblems = bus.Endpoint[struct{}, []string]{Subject: "problems"}

// Recorded tells the workers that a call's result is in the ledger, so that they
// can drop what they kept for a resume. It is keyed by session.
var Recorded = bus.Topic[CallRef]{Subject: "recorded"}

type CallRef struct {
	Session string `json:"session"`
	Call    string `json:"call"`
}

// ToolKind is the most that a tool can do. Each kind has a worker pool.
type ToolKind string

const (
	KindRead    ToolKind = "read"
	KindWrite   ToolKind = "write"
	KindCommand ToolKind = "command"
	KindNetwork ToolKind = "network"
	KindSelf    ToolKind = "self" // touches only Kamaji
)

// The tools whose results the loop reads.
const (
	ToolJob    = "shell_job"
	ToolSkill  = "skill"
	ToolWrite  = "file_write"
	ToolOutput = "read_output"
)

// AnswerPrefix starts the output of a question that the user answered. Stored sessions have it, so it cannot change.
const AnswerPrefix = "The user answered: "

// IsCommandNote reports whether Kamaji added a line to a command's output. Lesson ids depend on
// which lines those are, so a new kind of note should reuse one of these prefixes.
func IsCommandNote(line string) bool {
	prefixes := []string{"[exit code ", "[Sandbox", "[`", "[Job ", "[Give it "}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) })
}

// SkillLoaded is the metadata of a result of [ToolSkill].
type SkillLoaded struct {
	Name   string `json:"name"`
	Folder string `json:"folder"`
	File   string `json:"file,omitempty"` // empty for the instructions
}

// The families of users' own tools, which may be empty.
const (
	FamilyScripts = "scripts"
	FamilyWorkers = "workers"
)

// ToolQuery picks tools. The zero query picks all.
type ToolQuery struct {
	Names  []string `json:"names,omitempty"`    // just these, in this order
	Access *Access  `json:"standing,omitempty"` // just those that could be allowed
	// Discover starts the MCP servers whose tools are not known yet. So does naming
	// one of those tools.
	Discover bool `json:"discover,omitempty"`
	// Workspace finds the worker, if there is no Access.
	Workspace string `json:"workspace,omitempty"`
}

type ToolInfo struct {
	events.ToolSchema
	Aliases []string `json:"aliases"`
	Family  string   `json:"family"`
	Kind    ToolKind `json:"kind"`
}

// Job is a call and where it is made.
type Job struct {
	Root    string `json:"root"`
	Session string `json:"session"`
	// Turn is the sequence number of the turn's start.
	Turn   uint64      `json:"turn,omitempty"`
	Call   events.Call `json:"call"`
	Access Access      `json:"standing"`
	// ForPerson is set when a person, not a model, reads the output.
	ForPerson bool `json:"for_person,omitempty"`
	// Scripted is set when no model made the call: a person or a workflow did.
	Scripted bool `json:"scripted,omitempty"`
	// OutputLimit is how many bytes of output the reader can take.
	OutputLimit int `json:"output_limit"`
	// Seen holds the content hash that the agent last saw of each file that the
	// call writes, once a plan has told which those are.
	Seen map[string]string `json:"seen,omitempty"`
	// Check is that of the tree's turn, if it has one.
	Check events.CheckDefinition `json:"check,omitzero"`
	// RunsCheck is set when Kamaji itself runs that check. Only then does Check have its files.
	RunsCheck bool `json:"judging,omitempty"`
	// Hooked asks for the plan's hook targets.
	Hooked bool `json:"hooked,omitempty"`
}

// Planned is what a call would do.
type Planned struct {
	events.Plan
	Aliases []string        `json:"aliases,omitempty"`
	Diff    string          `json:"diff,omitempty"`
	Hosted  json.RawMessage `json:"hosted,omitempty"`
	// Invalid is why the call cannot be made at all. It depends on no file.
	Invalid string `json:"invalid,omitempty"`
	// UnknownArgument is set if the call is invalid because it names an argument that the tool does not have.
	UnknownArgument bool `json:"unknown_argument,omitempty"`
	// Problem is why the call would fail as the files are now. It may quote
	// them, so it is shown only to an agent that may read them.
	Problem string `json:"problem,omitempty"`
	// ContentFree is set if Problem reveals no file content, so that any agent may see it.
	ContentFree bool `json:"content_free,omitempty"`
	// Instructions are the files of instructions in the subfolders that the call names.
	Instructions []string `json:"instructions,omitempty"`
	// MountsCopy is set if the workspace is a private copy that the sandbox shows at its origin's path.
	MountsCopy bool `json:"mounts_copy,omitempty"`
}

// RunRequest runs a call that the ledger shows approved and started.
type RunRequest struct {
	Job
	Started ledger.Position `json:"started"` // the commit that shows it
	// Resumed is set when an earlier process may have begun the call.
	Resumed bool `json:"resumed,omitempty"`
	// Lost is the address of a worker that was given the call and has since gone. The next
	// worker does not wait for it to time out again.
	Lost string `json:"lost,omitempty"`
	// Hook is set if a hook is to run, and no tool.
	Hook *HookRun `json:"hook,omitempty"`
}
