package events

import (
	"bytes"
	"encoding/json"
	"strings"
)

func init() {
	register[PermissionRequested]()
	register[PermissionDecided]()
}

// PermissionRequested is a question to a person. It is open until the call is
// decided or finished, or the turn ends or is resumed, which asks it again.
type PermissionRequested struct {
	Call string `json:"call"`
	Plan
	Diff   string `json:"diff,omitempty"`
	Reason string `json:"reason,omitempty"` // why the policy could not decide
	// Scope holds the rules that allowing it for the session would grant.
	Scope       []string    `json:"scope,omitempty"`
	Confinement Confinement `json:"confinement,omitzero"` // what holds if it is allowed
}

// HostCall stands for the call in a question or a decision about a host that a running
// command wants to reach. No call's own id has a slash.
func HostCall(call, host string) string { return call + "/" + host }

func IsHostCall(id string) bool { return strings.Contains(id, "/") }

// Decision is the answer to whether a call may run.
type Decision string

const (
	Allow        Decision = "allow"
	AllowSession Decision = "allow_session"
	Deny         Decision = "deny"
)

// Decider tells who or what made a decision.
type Decider string

const (
	ByUser    Decider = "user"
	ByRule    Decider = "rule"
	ByProfile Decider = "profile"
)

// Confinement holds the limits of an allowed call while it runs. Patterns are
// globs as in a rule: relative to the workspace, or absolute.
type Confinement struct {
	Sandbox    bool     `json:"sandbox,omitempty"`    // commands run in the sandbox
	Unreadable []string `json:"unreadable,omitempty"` // left out of searches, hidden in the sandbox
	Unwritable []string `json:"unwritable,omitempty"` // read-only in the sandbox
	// Readable is what allow rules expose of the home folder and the system's /tmp, which the sandbox otherwise hides.
	Readable []string `json:"readable,omitempty"`
	// OutputOnly lets a sandboxed command change only the files that git ignores.
	OutputOnly bool   `json:"output_only,omitempty"`
	Git        GitUse `json:"git,omitempty"`
	// Loopback lists the hosts of the allow rules that name this machine, which the sandbox lets through.
	Loopback []string `json:"loopback,omitempty"`
	// Env keeps a command that only reads from starting other programs. NAME=VALUE sets a variable, and NAME removes it.
	Env []string `json:"env,omitempty"`
	// OnlyReads is set if the command is known to change no file, so its writes need no recording.
	// Without it, a command may write.
	OnlyReads bool `json:"only_reads,omitempty"`
}

// GitUse is what a sandboxed line may do because it runs git.
type GitUse string

const (
	GitBranches GitUse = "branches" // set branches' upstreams
	GitCheckout GitUse = "checkout" // that, and change the work tree above the workspace
)

type PermissionDecided struct {
	Call     string   `json:"call"`
	Decision Decision `json:"decision"`
	By       Decider  `json:"by"`
	User     string   `json:"user,omitempty"`   // who answered, on an external bus
	Rule     string   `json:"rule"`             // the rule that decided, or the profile's name
	Reason   string   `json:"reason,omitempty"` // for a denial, what the model is told
	Grants   []string `json:"grants,omitempty"` // rules that hold for the rest of the session
	Tool     string   `json:"tool"`
	Effects  Effects  `json:"effects,omitzero"`
	// Digest ties the decision to the call's name and arguments: see [Call.Digest].
	Digest      string      `json:"digest"`
	Confinement Confinement `json:"confinement,omitzero"`
}

// Digest identifies a call's name and arguments, however their JSON is spaced.
func (c Call) Digest() string {
	var input bytes.Buffer
	if json.Compact(&input, c.Input) != nil {
		input.Write(c.Input)
	}
	// Encoders differ in whether they escape <, > and &.
	named := bytes.NewBufferString(c.Name + "\x00")
	json.HTMLEscape(named, input.Bytes())
	return ContentHash(named.Bytes())
}

func (PermissionRequested) EventType() Type { return "permission.requested" }
func (PermissionDecided) EventType() Type   { return "permission.decided" }
