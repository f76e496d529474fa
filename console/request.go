package console

import (
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/rule"
)

// Fact is one row of what a front end shows about a request for permission.
type Fact struct{ Name, Value string }

// Facts tells what a request would touch, where it would run, and why it is asked.
func Facts(request *events.PermissionRequested) []Fact {
	return slices.DeleteFunc([]Fact{
		{"Runs", Runs(request.Effects, request.Confinement.Sandbox)},
		{"Reads", strings.Join(request.Effects.Reads, ", ")},
		{"Writes", strings.Join(request.Effects.Writes, ", ")},
		{"Hosts", strings.Join(request.Effects.Hosts, ", ")},
		{"Because", request.Reason},
	}, func(fact Fact) bool { return fact.Value == "" })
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

// Coverage is a sentence on what the answers that last would allow. answers names them,
// with the verb: "Session and Always allow".
func Coverage(answers string, scope []string) string {
	if len(scope) == 0 {
		return "This can only be allowed one call at a time"
	}
	return answers + " " + rule.Describe(scope)
}
