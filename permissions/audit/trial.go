package audit

import (
	"context"
	"slices"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
)

// Trial judges recorded calls again with one more rule. It needs the services,
// and sees the files as they are now.
type Trial struct {
	bus     *bus.Bus
	action  rule.Action
	rule    string
	aliases map[string][]string
}

func NewTrial(ctx context.Context, b *bus.Bus, action rule.Action, tried rule.Rule) (*Trial, error) {
	tools, err := protocol.ListTools.Call(ctx, b, protocol.ToolQuery{})
	trial := &Trial{bus: b, action: action, rule: tried.String(), aliases: map[string][]string{}}
	for _, tool := range tools {
		trial.aliases[tool.Name] = tool.Aliases
	}
	return trial, err
}

type Change struct {
	Decision
	Was   protocol.Action `json:"was"`
	Would protocol.Action `json:"would"`
}

// Try reports whether the rule would have changed a decision.
func (t *Trial) Try(ctx context.Context, d Decision) (_ Change, changed bool, _ error) {
	change := Change{Decision: d, Was: protocol.ActionAllow, Would: protocol.Action(t.action)}
	if d.By == events.ByUser {
		change.Was = protocol.ActionAsk
	} else if d.Decision == events.Deny {
		change.Was = protocol.ActionDeny
	}
	if change.Was == change.Would {
		return change, false, nil
	}
	c := protocol.Case{Access: d.access, Tool: d.Tool, Aliases: t.aliases[d.Tool], Effects: d.Effects}
	rules := &c.Access.Rights.Allow
	if t.action == rule.Deny {
		rules = &c.Access.Rights.Deny
	}
	*rules = slices.Concat([]string{t.rule}, *rules) // first, so that it is the one cited
	now, err := protocol.Explain.Call(ctx, t.bus, c)
	cited := slices.ContainsFunc(now.Findings, func(f protocol.Finding) bool { return f.Rule == t.rule && f.Action == change.Would })
	return change, cited && now.Action == change.Would, err
}
