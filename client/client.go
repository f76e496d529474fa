// Package client is the one API of every front end. A front end opens a [Session], starts turns
// in it, and reads one ordered stream of updates, which package display folds into what is shown.
// Whether a turn runs in this process or in another differs only in here.
package client

import (
	"errors"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/ledger/memory"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/workspace/history"
)

// Client acts for one user in one workspace.
type Client struct {
	Config *config.Config
	// Logins is set if the models run in this process.
	Logins models.Logins

	bus     *bus.Bus
	ledger  *ledger.Ledger
	history *history.History
}

// New returns a client. Reading needs no service to be running; turns and queries do.
func New(c *config.Config, b *bus.Bus, l *ledger.Ledger, h *history.History) *Client {
	return &Client{Config: c, bus: b, ledger: l, history: h}
}

// Errors that a front end may have to tell apart.
var (
	ErrClosed   = bus.ErrClosed       // this process is shutting down
	ErrConflict = history.ErrConflict // an undo would overwrite later changes
	ErrInferred = history.ErrInferred // an undo needs consent for inferred changes
)

// Invalid formats an error that refuses what the user asked, as opposed to failing to do it.
func Invalid(format string, values ...any) error { return bus.Invalid(format, values...) }

// IsInvalid reports whether an error is a refusal of what the user asked.
func IsInvalid(err error) bool { return errors.As(err, &bus.InvalidError{}) }

// The types that the services and the ledger define, under the names that front ends use.
type (
	Summary     = ledger.Summary
	Status      = ledger.Status
	Family      = ledger.Family
	DamageError = ledger.DamageError
	Report      = ledger.Report
	Imported    = ledger.Imported
	SearchQuery = memory.Query
	SearchHit   = memory.Hit

	TurnRequest = protocol.TurnRequest
	Outcome     = protocol.Outcome
	Denial      = protocol.Denial
	CheckResult = protocol.CheckResult
	Delta       = protocol.Delta
	Inbox       = protocol.Inbox
	Question    = protocol.Question
	Answer      = protocol.Answer
	CallRef     = protocol.CallRef
	RuleStore   = protocol.RuleStore
	Access      = protocol.Access
	Explanation = protocol.Explanation

	Diff        = history.Diff
	FileDiff    = history.FileDiff
	UndoRequest = history.Request
	UndoReport  = history.Report
	Conflict    = history.Conflict
	BlameLine   = history.Line
	BlameOrigin = history.Origin

	Persona     = protocol.Persona
	Personas    = protocol.Personas
	ModelInfo   = protocol.ModelInfo
	Provider    = protocol.Provider
	ListedModel = protocol.ListedModel
	ToolInfo    = protocol.ToolInfo
	ToolKind    = protocol.ToolKind
	ToolQuery   = protocol.ToolQuery
	Server      = protocol.Server
	Servers     = protocol.Servers
	ServerStart = protocol.ServerStart
	ServerState = protocol.ServerState
	ServerUsage = protocol.ServerUsage

	Mind        = protocol.Mind
	MindQuery   = protocol.MindQuery
	Trace       = protocol.Trace
	Trait       = protocol.Trait
	Week        = protocol.Week
	Thought     = protocol.Thought
	Inquiry     = protocol.Inquiry
	Lesson      = protocol.Lesson
	Personality = protocol.Personality
)

// The constants of those types.
const (
	Running     = ledger.Running
	Waiting     = ledger.Waiting
	Interrupted = ledger.Interrupted
	Idle        = ledger.Idle
	Last        = ledger.Last

	DeltaOutput    = protocol.DeltaOutput
	DeltaReasoning = protocol.DeltaReasoning
	ForWorkspace   = protocol.ForWorkspace
	ForUser        = protocol.ForUser
	KindRead       = protocol.KindRead
	KindCommand    = protocol.KindCommand
	KindSelf       = protocol.KindSelf
	ToolQuestion   = protocol.ToolQuestion
	ToolSkill      = protocol.ToolSkill
	ToolRecall     = memory.ToolName
	MCPToolPrefix  = protocol.ExternalPrefix
	ServerRunning  = protocol.ServerRunning
	ServerStarting = protocol.ServerStarting
	ServerFailed   = protocol.ServerFailed
	ServerDisabled = protocol.ServerDisabled
	MinForecasts   = protocol.MinForecasts
)
