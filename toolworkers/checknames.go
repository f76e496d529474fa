package toolworkers

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
)

func (s *service) checkNames(_ context.Context, query protocol.ToolQuery) ([]string, error) {
	problems := make([]string, len(query.Names))
	for i, name := range query.Names {
		if r, err := rule.Parse(name); err == nil {
			problems[i] = s.registry.ruleProblem(r)
		} else if !protocol.IsExternal(name) && s.registry.lookUp(name) == nil && s.registry.byOtherName(name) == nil {
			problems[i] = fmt.Sprintf("there is no tool %q%s; `kamaji tools` lists them", text.OneLine(name, maxName), s.registry.suggest(name))
		}
	}
	return problems, nil
}

// ruleProblem tells why a tool rule covers nothing. The tools of another program are not
// known until it runs.
func (r registry) ruleProblem(ruled rule.Rule) string {
	start, _, wild := strings.Cut(ruled.Pattern, "*")
	if ruled.Kind != rule.Tool || protocol.IsExternal(start) || r.byName[ruled.Pattern] != nil {
		return ""
	}
	var names []string
	for _, t := range slices.Concat(r.tools, r.late()) {
		names = append(append(names, t.Name), t.Aliases...)
	}
	switch meant := r.byOtherName(ruled.Pattern); {
	case ruled.CoversTool(names...):
		return ""
	case !wild && meant != nil:
		return fmt.Sprintf("%s covers no tool; write tool(%s)", ruled, meant.Name)
	case !wild:
		return fmt.Sprintf("%s covers no tool%s; `kamaji tools` lists them. For one that only some workspaces have, write tool(%s*)", ruled, r.suggest(start), start)
	}
	// A pattern may be for tools that are not here, unless it is one slip from those that are.
	const shortest = 4
	for _, name := range append(names, protocol.ExternalPrefix, protocol.WorkerPrefix) {
		for length := len(start) - 1; len(start) >= shortest && length <= min(len(start)+1, len(name)); length++ {
			if !strings.HasPrefix(name, start) && text.Distance(name[:length], start) == 1 {
				return fmt.Sprintf("%s covers no tool (did you mean %s*?); `kamaji tools` lists them", ruled, name[:length])
			}
		}
	}
	if strings.HasPrefix(start, "mcp_") && len(start) > len("mcp_") {
		return fmt.Sprintf("%s covers no tool; a server's tools are named mcp__SERVER__TOOL", ruled)
	}
	return ""
}
