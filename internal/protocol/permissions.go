package protocol

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

var (
	// CheckRights fails if a profile is unknown or a rule is malformed.
	CheckRights = bus.Endpoint[Access, struct{}]{Subject: "permissions.check"}
	Judge       = bus.Endpoint[Case, Verdict]{Subject: "permissions.judge"}
	// Explain is Judge with its findings, decided as if a person were attached.
	Explain = bus.Endpoint[Case, Explanation]{Subject: "permissions.explain"}
	// Usable tells, for each tool, whether any call of it could be allowed.
	Usable = bus.Endpoint[UsableRequest, []bool]{Subject: "permissions.usable"}
	// Ask waits for a person to answer a question that is already in the ledger.
	Ask = bus.Endpoint[AskRequest, Resolution]{Subject: "permissions.ask", Once: true}
	// GiveAnswer is how a front end answers, for a session in any process. The first answer to a question wins.
	GiveAnswer = bus.Endpoint[Answer, struct{}]{Subject: "permissions.answer", Once: true}
)

// Access is what an agent may do at one moment.
type Access struct {
	Workspace   string        `json:"workspace"`
	Rights      events.Rights `json:"rights"`
	Grants      []string      `json:"grants,omitempty"` // rules allowed for the session
	ReadOnly    bool          `json:"read_only,omitempty"`
	PersonaDeny []string      `json:"persona_deny,omitempty"`
	// PersonaTools is as in [events.TurnStarted].
	PersonaTools []string `json:"persona_tools,omitempty"`
	// Origin is set when Workspace is a child agent's private copy. Stored rules
	// and trust are those of the origin.
	Origin string `json:"origin,omitempty"`
	// Root is the top-level session, whose temporary folder the agent may use in dev.
	Root string `json:"root,omitempty"`
	// Ceilings are added by the processes that a call passes through.
	Ceilings   []Ceiling `json:"ceilings,omitempty"`
	Unattended bool      `json:"unattended,omitempty"`
}

// Ceiling is the most that a process lets any session do.
type Ceiling struct {
	Of     string        `json:"of"` // its command, such as "worker"
	Rights events.Rights `json:"rights"`
}

// Tighter picks the stricter of a call's own confinement and a ceiling's. They cannot be
// merged, since one's exceptions would cancel the other's patterns.
func Tighter(own, ceiling events.Confinement) events.Confinement {
	if len(ceiling.Env) > 0 {
		own.Env = ceiling.Env
	}
	ceiling.Env = own.Env
	own.OnlyReads = own.OnlyReads && ceiling.OnlyReads
	ceiling.OnlyReads = own.OnlyReads
	if ceiling.Sandbox || !own.Sandbox && len(ceiling.Unreadable) > 0 {
		return ceiling
	}
	return own
}

// Project is the workspace whose stored rules and trust apply.
func (s Access) Project() string { return cmp.Or(s.Origin, s.Workspace) }

// ExternalPrefix starts the name of a tool that an MCP server runs. Its effects
// are unknown, so a call of it needs permission whatever its plan says.
const ExternalPrefix = "mcp__"

// WorkerPrefix is the same for a tool that a worker built with the SDK runs.
const WorkerPrefix = "worker__"

// IsExternal reports whether a name is that of another program's tool.
func IsExternal(name string) bool {
	return strings.HasPrefix(name, ExternalPrefix) || strings.HasPrefix(name, WorkerPrefix)
}

// Case is a call to be judged.
type Case struct {
	Access  Access         `json:"standing"`
	Tool    string         `json:"tool"`
	Aliases []string       `json:"aliases,omitempty"`
	Effects events.Effects `json:"effects"`
	// Connection is set if a running command wants the host, and no tool's arguments name it.
	Connection *Connection `json:"connection,omitempty"`
	// DryRun is set when the call will not be made, so that nothing slow is looked up for it.
	DryRun bool `json:"trial,omitempty"`
	// WouldFail is set when the plan shows that the call would fail.
	WouldFail bool `json:"doomed,omitempty"`
	// ContentFree is as in [Planned].
	ContentFree bool        `json:"content_free,omitempty"`
	Hook        HookOpinion `json:"hook,omitzero"`
	// RunsHook asks only how one of the workspace's hooks is confined.
	RunsHook bool `json:"runs_hook,omitempty"`
}

// Action is the policy's decision on a call.
type Action string

const (
	ActionAllow Action = "allow"
	ActionAsk   Action = "ask"
	ActionDeny  Action = "deny"
	// ActionFail skips the question for a call that would fail anyway. The call does not
	// run, and the agent is told why it would fail.
	ActionFail Action = "moot"
)

type Verdict struct {
	Action      Action             `json:"ruling"`
	By          events.Decider     `json:"by"`
	Rule        string             `json:"rule"`
	Reason      string             `json:"reason,omitempty"`
	Scope       []string           `json:"scope,omitempty"` // what "for the session" would grant
	Confinement events.Confinement `json:"confinement,omitzero"`
}

// Finding is the decision on one effect of a call.
type Finding struct {
	Effect string         `json:"effect"` // spelled as a rule is
	Action Action         `json:"ruling"`
	By     events.Decider `json:"by"`
	Rule   string         `json:"rule"`
	Source string         `json:"source,omitempty"` // where the rule was set
	Reason string         `json:"reason,omitempty"`
}

// Explanation is a verdict, and the findings behind it. The strictest finding decides.
type Explanation struct {
	Verdict
	Findings []Finding `json:"findings"`
}

// UsableRequest lists tools. Only their names and kinds are used.
type UsableRequest struct {
	Access Access     `json:"standing"`
	Tools  []ToolInfo `json:"tools"`
}

type AskRequest struct {
	CallRef
	Root       string `json:"root"`
	Unattended bool   `json:"unattended,omitempty"`
	// Case is nil for the question tool, whose answer is just text.
	Case *Case `json:"case,omitempty"`
	// Scope is what the person is shown that "for the session" would grant.
	Scope []string `json:"scope,omitempty"`
}

// RuleStore tells where an answer's rules are to be stored.
type RuleStore string

const (
	ForWorkspace RuleStore = "workspace"
	ForUser      RuleStore = "user"
)

type Answer struct {
	CallRef
	Decision events.Decision `json:"decision"`
	// Text is why a call is denied, or the answer to the question tool.
	Text string `json:"text,omitempty"`
	// Always, with [events.AllowSession], also stores the question's scope.
	Always RuleStore `json:"always,omitempty"`
}

type Resolution struct {
	Decision events.Decision `json:"decision"` // empty if the asker withdrew it
	By       events.Decider  `json:"by"`
	User     string          `json:"user,omitempty"`
	Rule     string          `json:"rule,omitempty"`
	Text     string          `json:"text,omitempty"`
	Grants   []string        `json:"grants,omitempty"`
}

// ListHidden tells which files' content must be kept from an agent and its record.
var ListHidden = bus.Endpoint[Access, Hidden]{Subject: "permissions.hidden"}

// Hidden is the files that are protected or denied, except those that a rule allows.
type Hidden struct {
	// Inside and Outside are the patterns for the workspace, and for paths beyond it.
	Inside  []string `json:"inside,omitempty"`
	Outside []string `json:"outside,omitempty"`
	// Denied holds just the patterns of the deny rules.
	Denied []string `json:"denied,omitempty"`
}

// Matcher returns a test for paths as effects name them.
func (h Hidden) Matcher(workspace string) func(path string) bool {
	inside, outside := pathglob.New(workspace, h.Inside...), pathglob.New(workspace, h.Outside...)
	return func(path string) bool {
		if filepath.IsLocal(path) {
			return inside.Covers(path)
		}
		return outside.Covers(path)
	}
}

// ReachHost asks a session, at its [HostsAddress], about a host that one of its running
// commands wants. It replies once the decision is in the ledger.
var ReachHost = bus.Endpoint[HostRequest, events.PermissionDecided]{Subject: "agents.reach", Once: true}

// HostsAddress is separate from the session's own address, so that a worker needs no access to that.
func HostsAddress(session string) string { return "hosts." + bus.Token(session) }

type HostRequest struct {
	Call  string `json:"call"`
	Tool  string `json:"tool"`
	Title string `json:"title"`
	Host  string `json:"host"`
	Connection
}

type Connection struct {
	// Private is set if the host is this machine or on a private network.
	Private bool `json:"private,omitempty"`
	// Name is the allowed host that leads to this private address, if one does.
	Name string `json:"name,omitempty"`
}

// The parts of a denial's reason that speak to the model. Stored sessions have them, so they cannot change.
const (
	DenialAdvice  = "Do not try it another way."
	RefusalPrefix = "the user refused this call, and said: "
)

// DenialCause is a denial's reason as a person should read it.
func DenialCause(decided events.PermissionDecided) string {
	if decided.By != events.ByUser {
		return strings.TrimSuffix(decided.Reason, " "+DenialAdvice)
	}
	by := "by " + cmp.Or(decided.User, "the user")
	if said, ok := strings.CutPrefix(decided.Reason, RefusalPrefix); ok {
		return by + ": " + said
	}
	return by
}
