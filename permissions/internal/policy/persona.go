package policy

import (
	"slices"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/internal/shell"
	"github.com/kamaji/kamaji/permissions/rule"
)

// personaHas reports whether the persona's list of tools, if it has one, holds the tool. If it holds only some
// commands of the shell, those are returned too.
func (j *judge) personaHas() (has bool, commands []rule.Rule) {
	listed, _ := rule.ParseEach(j.Access.PersonaTools) // one that is malformed allows nothing
	names := func(r rule.Rule) bool { return r.Kind == rule.Tool && j.isTool(r) }
	if len(j.Access.PersonaTools) == 0 || j.Tool == "" || slices.ContainsFunc(listed, names) {
		return true, nil
	}
	commands = slices.DeleteFunc(listed, func(r rule.Rule) bool { return r.Kind != rule.Shell })
	return j.Tool == "shell_execute" && len(commands) > 0, commands
}

// personaTools denies a call that is outside the persona's list of tools. It follows the analysis of the command.
func (j *judge) personaTools() {
	has, commands := j.personaHas()
	reason := "this agent's list of tools does not have " + j.Tool + ". "
	if has && len(commands) > 0 {
		unlisted := func(c shell.Command) bool {
			return c.Role != shell.Setup && !slices.ContainsFunc(commands, func(r rule.Rule) bool { return allowsCommand(r, c) })
		}
		redirects := slices.ContainsFunc(j.script.Writes, func(w shell.Write) bool { return !w.Mention })
		has = j.script.Uncertainty == "" && !redirects && !j.runs(unlisted)
		reason = "this agent may run only these commands:"
		for _, command := range commands {
			reason += " `" + command.Pattern + "`"
		}
		reason += ". "
	}
	if !has {
		j.addFinding(protocol.Finding{
			Effect: rule.Rule{Kind: rule.Tool, Pattern: j.Tool}.String(), Action: protocol.ActionDeny, By: events.ByRule,
			Rule: "the agent's tools", Source: fromPersona, Reason: reason + noOtherWay,
		})
	}
}
