package app

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/workspace"
)

// Explain judges a call without making it. name is a tool's, or else one effect,
// spelled as a rule is.
func (a *App) Explain(ctx context.Context, name, input string) (protocol.Explanation, error) {
	c := protocol.Case{Standing: protocol.Standing{Workspace: a.Config.Workspace, Rights: a.Config.TurnSettings().Rights}}
	_, err := protocol.CheckRights.Call(ctx, a.Bus, c.Standing)
	if kind, subject, isEffect := strings.Cut(name, "("); err == nil && isEffect {
		err = a.describeEffect(ctx, &c, rule.Kind(strings.ToLower(kind)), subject)
	} else if err == nil {
		err = a.describeCall(ctx, &c, name, input)
	}
	if err != nil {
		return protocol.Explanation{}, err
	}
	return protocol.Explain.Call(ctx, a.Bus, c)
}

func (a *App) describeCall(ctx context.Context, c *protocol.Case, name, input string) error {
	call, err := CallByHand(name, input)
	if err != nil {
		return bus.InvalidError{Err: err}
	}
	planned, err := protocol.PlanCall.Call(ctx, a.Bus, protocol.Job{Call: call, Standing: c.Standing, ForPerson: true, OutputLimit: 4096})
	if planned.Invalid != "" {
		return bus.Invalid("%s", planned.Invalid)
	}
	c.Tool, c.Aliases, c.Effects = planned.Tool, planned.Aliases, planned.Effects
	return err
}

func (a *App) describeEffect(ctx context.Context, c *protocol.Case, kind rule.Kind, rest string) (err error) {
	subject, closed := strings.CutSuffix(rest, ")")
	if !closed || subject == "" {
		kind = ""
	}
	switch kind {
	case rule.Read:
		c.Effects.Reads, err = a.resolve(subject)
	case rule.Write:
		c.Effects.Writes, err = a.resolve(subject)
	case rule.Shell:
		c.Effects.Command = subject
	case rule.Net:
		c.Effects.Hosts = []string{subject}
	case rule.Tool:
		var tools []protocol.ToolInfo
		c.Tool = subject
		if tools, err = protocol.ListTools.Call(ctx, a.Bus, protocol.ToolQuery{Names: []string{subject}}); len(tools) > 0 {
			c.Tool, c.Aliases = tools[0].Name, tools[0].Aliases
		}
	default:
		err = bus.Invalid("name a tool and its input, or one effect: read(PATH), write(PATH), shell(COMMAND), net(HOST) or tool(NAME)")
	}
	return err
}

func (a *App) resolve(path string) ([]string, error) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		path = filepath.Join(a.Config.Getenv("HOME"), rest)
	}
	resolved, err := workspace.Resolve(a.Config.Workspace, path)
	return []string{resolved}, err
}
