package agents

import (
	"context"
	"encoding/json"
	"time"

	"github.com/kamaji/kamaji/agents/internal/loop"
	"github.com/kamaji/kamaji/agents/internal/prompt"
	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/workspace/copypath"
)

// brief returns the opening of a turn that has a model: what has changed since the
// model last worked, a new system prompt if one is due, and then the turn's own events.
func (d *driver) brief(ctx context.Context, start *turnStart, project protocol.Project, origin events.SessionStarted) ([]events.Payload, error) {
	first := d.state.Context.Model == ""
	inspected := d.inspect(ctx, protocol.InspectRequest{Standing: start.standing, Check: start.Check, Status: first, Prompt: text.Head(start.Message.Text, promptSearched)})
	opening, err := d.opening(ctx, start)
	if err != nil {
		return nil, err
	}
	info, fixed := d.model.Info(), d.state.Context
	outdated := fixed.Model != info.Name || fixed.Window != info.Window || d.state.ContextAgent != start.agent.Name
	facts := prompt.Facts{Persona: start.agent, Team: start.team.List, Child: origin.Parent != "", CopyOf: origin.Origin, Lacks: d.lacks, Small: info.Small}
	if outdated {
		if err := d.addProject(ctx, &facts, project, start.standing); err != nil {
			return nil, err
		}
	}
	found, err := inspected()
	if err != nil {
		return nil, err
	}
	if err := d.settle(start, found); err != nil {
		return nil, err
	}
	var briefing []events.Payload
	if outdated {
		facts.Shell, facts.Status, facts.Environment = found.Shell, found.Status, start.turn.Environment
		if found.rights.Command.Confinement.Sandbox && copypath.Of(origin.Workspace, origin.Origin).MountsOn(project.System) {
			facts.Workspace = origin.Origin // where its commands and file tools find the copy
		}
		briefing = append(briefing, events.ContextSet{Model: info.Name, Window: info.Window, System: prompt.Write(facts), Tools: facts.Tools})
	}
	if change := loop.EnvironmentChange(d.state.Environment, start.turn.Environment); change != "" && !first {
		briefing = append(briefing, events.AgentNotified{Reason: events.EnvironmentNotes, Text: change})
	}
	briefing = append(briefing, opening...)
	if calls := namedReads(found.Named, info); calls != nil {
		briefing = append(briefing, events.ToolRequested{Calls: d.state.NameCalls(calls), Purpose: events.ForPrompt})
	}
	return briefing, nil
}

// promptSearched is how much of a prompt is searched for the names of files.
const promptSearched = 4 << 10

// namedReads returns the calls that read the prompt's files for a small model, which
// would otherwise guess what they hold. They get about a third of its window.
func namedReads(named []protocol.NamedFile, model models.Info) (calls []events.Call) {
	room := int64(model.Window)
	for _, file := range named {
		if model.Small && file.Size <= room {
			room -= file.Size
			input, _ := json.Marshal(struct { // a string always encodes
				Path string `json:"path"`
			}{file.Path})
			calls = append(calls, events.Call{Name: prompt.PlainRead, Input: input})
		}
	}
	return calls
}

// addProject adds the tools, skills and instructions to a prompt's facts.
func (d *driver) addProject(ctx context.Context, facts *prompt.Facts, project protocol.Project, standing protocol.Standing) error {
	shown := prompt.ToolsFor(d.model.Info(), facts.Persona.Tools)
	if project.Skills != "" {
		shown = append(shown, protocol.ToolSkill)
	}
	tools, err := protocol.ListTools.Call(ctx, d.Bus, protocol.ToolQuery{Names: shown, Standing: &standing})
	if err != nil {
		return err
	}
	for _, tool := range tools {
		facts.Tools = append(facts.Tools, tool.ToolSchema)
		if tool.Name == protocol.ToolSkill { // unless it is denied or turned off
			facts.Skills = project.Skills
		}
	}
	for _, file := range project.Instructions {
		if file.Problem != "" {
			return bus.Invalid("cannot use the instructions: %s", file.Problem)
		}
	}
	facts.Instructions, facts.System = project.Instructions, project.System
	facts.Workspace, facts.Date = standing.Workspace, time.Now().Format(time.DateOnly)
	return nil
}
