package display

import (
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/rule"
)

// Fact is one row of what a front end shows about a request for permission.
type Fact struct{ Name, Value string }

// Because names the fact that says why the call is not allowed without asking.
const Because = "Because"

// Approval is what a person must see before allowing a call. Its text is as the agent wrote it,
// so a front end has to make control characters visible.
type Approval struct {
	Tool string
	// The call is shown as its Command, its Diff, the JSON Input of another program's tool or,
	// if it has none of those, its Title.
	Command, Diff, Input, Title string
	Facts                       []Fact
	// CanGrant is set if it may be allowed for the session or for good, and not only once.
	CanGrant bool

	scope []string
}

// ApprovalOf describes a request for permission.
func ApprovalOf(request *events.PermissionRequested) Approval {
	effects := request.Effects
	a := Approval{Tool: request.Tool, Command: effects.Command, Diff: request.Diff, CanGrant: len(request.Scope) > 0, scope: request.Scope}
	if effects.External {
		a.Input, a.Diff = request.Diff, ""
	}
	if effects.Command == "" && request.Diff == "" {
		a.Title = request.Title
	}
	a.Facts = slices.DeleteFunc([]Fact{
		{"Runs", Runs(effects, request.Confinement.Sandbox)},
		{"Reads", strings.Join(effects.Reads, ", ")},
		{"Writes", strings.Join(effects.Writes, ", ")},
		{"Hosts", strings.Join(effects.Hosts, ", ")},
		{Because, request.Reason},
	}, func(fact Fact) bool { return fact.Value == "" })
	return a
}

// Runs tells where a call runs a program. It is empty if it runs none.
func Runs(effects events.Effects, sandboxed bool) string {
	switch {
	case effects.External:
		return "in another program, which may touch anything"
	case effects.Command == "":
		return ""
	case sandboxed:
		return "in the sandbox"
	}
	return "with no sandbox"
}

// Coverage says what an answer for the session, or for good, would allow. answers names them, with the verb: "Session and Always allow".
func (a Approval) Coverage(answers string) string {
	if !a.CanGrant {
		return "This can only be allowed one call at a time"
	}
	return answers + " " + rule.Describe(a.scope)
}
