package client

import (
	"context"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace"
)

// DenyRules returns the rules that would deny a request for good. They are narrower than those that would
// allow it: they name an edit's files and a command's whole line, and not the workspace or the program.
func DenyRules(request *events.PermissionRequested) (rules []string) {
	const most = 8
	switch effects := request.Effects; {
	case len(effects.Hosts) > 0:
		for _, host := range effects.Hosts {
			rules = append(rules, rule.Rule{Kind: rule.Net, Pattern: host}.String())
		}
	case effects.External:
		rules = []string{rule.Rule{Kind: rule.Tool, Pattern: request.Tool}.String()}
	case effects.Command != "":
		rules = []string{rule.ForCommand(effects.Command).String()}
	case len(effects.Writes) > 0:
		for _, file := range effects.Writes {
			rules = append(rules, rule.ForPath(rule.Write, file).String())
		}
	default:
		rules = request.Scope
	}
	if _, err := rule.ParseEach(rules); err != nil || len(rules) > most {
		return nil
	}
	return rules
}

// StoreDenyRules adds to this workspace's stored rules. They hold from the next call on.
func (c *Client) StoreDenyRules(rules []string) error {
	parsed, err := rule.ParseEach(rules)
	if err != nil {
		return err
	}
	return rule.WorkspaceFile(c.Config.ConfigDir, c.Config.Workspace).Add(rule.Deny, parsed...)
}

// Hides reports whether a file is protected or denied, so that its content must not reach a model unasked.
// It errs toward yes.
func (c *Client) Hides(ctx context.Context, file string) bool {
	root := c.Config.Workspace
	hidden, err := protocol.ListHidden.Call(ctx, c.bus, Access{Workspace: root, Rights: c.Config.TurnSettings().Rights})
	target, unresolved := workspace.Resolve(root, file)
	covers := hidden.Matcher(root)
	return err != nil || covers(file) || unresolved == nil && covers(target)
}
