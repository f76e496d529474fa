package policy

import (
	"slices"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
)

// Usable tells, for each tool, whether any call of it could be allowed. A tool
// that would need approval is usable even with nobody to ask: its denial tells
// the model what the user would have to allow.
func Usable(request protocol.UsableRequest, w World) ([]bool, error) {
	j, err := newJudge(protocol.Case{Standing: request.Standing}, w)
	if err != nil {
		return nil, err
	}
	usable := make([]bool, len(request.Tools))
	for i, tool := range request.Tools {
		j.Tool, j.Aliases = tool.Name, tool.Aliases
		usable[i] = j.usable(tool.Kind)
	}
	return usable, nil
}

func (j *judge) usable(toolKind protocol.ToolKind) bool {
	kind := map[protocol.ToolKind]rule.Kind{
		protocol.KindRead: rule.Read, protocol.KindWrite: rule.Write, protocol.KindCommand: rule.Shell, protocol.KindNetwork: rule.Net,
	}[toolKind]
	if protocol.IsExternal(j.Tool) {
		kind = rule.Tool
	}
	byName := func(r rule.Rule) bool { return r.Kind == rule.Tool && j.isTool(r) }
	_, denied := firstOf(j.rules, rule.Deny, func(r rule.Rule) bool { return byName(r) || r.Kind == kind && coversAll(r) })
	_, allowed := firstOf(j.rules, rule.Allow, func(r rule.Rule) bool { return byName(r) || r.Kind == kind && kind != rule.Tool })
	switch {
	case denied:
		return false
	case kind == "":
		return true
	case (kind == rule.Write || kind == rule.Tool) && (j.Standing.ReadOnly || j.profile == ReadOnly):
		return false
	}
	return allowed || j.profile != Production && (j.profile != ReadOnly || kind != rule.Net)
}

func coversAll(r rule.Rule) bool {
	return slices.Contains([]string{"*", "**", ".", "./**", "/**"}, r.Pattern)
}
