package agents

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/agents/internal/persona"
	"github.com/kamaji/kamaji/agents/internal/slash"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace"
)

// expandSlash fills in a message that is a slash command, and returns that command. Only a person's messages are commands, so a
// child's never are. It uses no field of the driver that changes.
func (d *driver) expandSlash(ctx context.Context, access protocol.Access, message *events.UserMessage) (protocol.SlashCommand, error) {
	name, typed := protocol.CutSlash(message.Text)
	message.Command = nil
	if name == "" || d.session != d.tree.root {
		return protocol.SlashCommand{}, nil
	}
	if protocol.IsExternal(name) { // before its server is started
		if err := d.checkNotDenied(ctx, access, name, name); err != nil {
			return protocol.SlashCommand{}, err
		}
	}
	query := protocol.SlashQuery{Workspace: access.Project(), Name: name, Arguments: typed}
	found, err := protocol.FindSlashCommands.Call(ctx, d.Bus, query)
	if err != nil || len(found.List) == 0 {
		return protocol.SlashCommand{}, err
	}
	command := found.List[0]
	if err := d.checkReadable(ctx, access, command); err != nil {
		return command, err
	}
	parts, err := slash.Use{SlashCommand: command, Typed: typed, Workspace: access.Workspace, Session: d.session}.Expand()
	if err != nil {
		return command, bus.Invalid("/%s cannot be run from %s: %v", name, command.Source, err)
	}
	message.Command = &events.SlashCommand{Name: command.Name, Source: command.Source, Parts: parts}
	return command, nil
}

// checkNotDenied refuses a command if a rule turns off the tool that it belongs with. Typing it answers any question.
func (d *driver) checkNotDenied(ctx context.Context, access protocol.Access, command, tool string) error {
	verdict, err := d.judgeTrial(ctx, protocol.Access{Workspace: access.Project(), Rights: access.Rights}, tool, events.Effects{})
	if err == nil && verdict.Action == protocol.ActionDeny && verdict.By == events.ByRule {
		return bus.Invalid("/%s is turned off by the deny rule %s", command, verdict.Rule)
	}
	return err
}

// checkReadable applies the rules to a command's file, which reaches the model without a call.
func (d *driver) checkReadable(ctx context.Context, access protocol.Access, command protocol.SlashCommand) error {
	if command.Kind == protocol.SlashSkill {
		if err := d.checkNotDenied(ctx, access, command.Name, protocol.ToolSkill); err != nil {
			return err
		}
	}
	if command.Personal || command.Target == "" {
		return nil
	}
	root := access.Project()
	hidden, err := protocol.ListHidden.Call(ctx, d.Bus, protocol.Access{Workspace: root, Rights: access.Rights})
	if err == nil && hidden.Matcher(root)(workspace.Rel(root, command.Target)) {
		return bus.Invalid("/%s cannot be run, because the agent may not read %s", command.Name, command.Target)
	}
	return err
}

// openSlash expands a turn's prompt, and applies the command's front matter to the turn's persona.
func (d *driver) openSlash(ctx context.Context, start *turnStart, origin events.SessionStarted) (usualAgent string, _ error) {
	if start.Goal != events.GoalAnswer || start.KeepAgent || start.Aside {
		return "", nil
	}
	access := accessOf(origin, events.TurnStarted{Settings: start.Settings}, nil)
	command, err := d.expandSlash(ctx, access, &start.Message)
	if err != nil || start.Message.Command == nil {
		return "", err
	}
	if piped := withPiped(start.Message.Text, start.Piped)[len(start.Message.Text):]; piped != "" {
		start.Message.Command.Parts = append(start.Message.Command.Parts, events.PromptPart{Text: piped})
	}
	usual := start.agent
	if start.agent, err = agentFor(command, usual, start.team); err != nil {
		return "", err
	}
	start.agent.Deny = slices.Concat(start.agent.Deny, persona.Disallow(command.Disallowed, nil))
	if command.Personal && command.Format == "" && strings.Contains(command.Model, "/") {
		start.agent.Model = command.Model
	} else if command.Model != "" {
		start.agent.ModelHint = command.Model
	}
	if start.agent.Name == usual.Name {
		return "", nil
	}
	return usual.Name, nil
}

// agentFor returns the persona that a command runs as. It never has more rights than the one that the user chose.
func agentFor(command protocol.SlashCommand, usual persona.Persona, team persona.Set) (persona.Persona, error) {
	name := strings.ToLower(command.Agent)
	named, err := team.Find(name)
	switch {
	case name == "", name == usual.Name, err != nil && slices.Contains([]string{"build", "general", "general-purpose"}, name):
		return usual, nil
	case err != nil && (name == "plan" || name == "explore"):
		usual.ReadOnly = true
		return usual, nil
	case err != nil:
		return usual, bus.Invalid("%s names an agent that cannot be used: %v", command.Source, err)
	case usual.ReadOnly || len(usual.Deny)+len(usual.Only) > 0:
		return usual, bus.Invalid("%s runs as %s, which would lift the restrictions of %s; choose an agent that has none first",
			filepath.Base(command.Source), named.Name, usual.Name)
	}
	return named, nil
}

// expandSteering is [driver.expandSlash] for a message that comes during a turn, whose persona cannot change.
func (d *driver) expandSteering(ctx context.Context, access protocol.Access, message *events.UserMessage) error {
	command, err := d.expandSlash(ctx, access, message)
	if err == nil && (command.Agent != "" || len(command.Disallowed) > 0) {
		return bus.Invalid("/%s chooses its agent or its tools, so it needs a turn of its own; send it when this one ends", command.Name)
	}
	return err
}

// attachable is the text in which a message names files with @.
func attachable(message events.UserMessage, typed string) string {
	if message.Command == nil || protocol.IsExternal(message.Command.Name) { // a server's text attaches nothing
		return typed
	}
	parts := message.Command.Parts
	if len(typed) < len(message.Text) {
		parts = parts[:len(parts)-1] // nobody typed what was piped in
	}
	var prompt strings.Builder
	for _, part := range parts {
		prompt.WriteString(part.Text + " ")
	}
	return prompt.String()
}
