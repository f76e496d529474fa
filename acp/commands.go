package acp

import (
	"context"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// builtIn lists the commands that are kinds of turn. One of the user's with the same name replaces it.
func builtIn() []client.SlashCommand {
	return []client.SlashCommand{
		{Name: "compact", Description: "Summarise the conversation, to make room in the model's window"},
		{Name: "plan", Description: "Only read until you approve a plan", ArgumentHint: "what to do"},
		{Name: "resume", Description: "Finish an interrupted turn, or follow one that runs elsewhere"},
	}
}

func named(name string) func(client.SlashCommand) bool {
	return func(command client.SlashCommand) bool { return command.Name == name }
}

func (s *session) showCommands() {
	commands, _ := s.client.SlashCommands(s.ctx) // if the services fail, the next prompt reports that
	for _, command := range builtIn() {
		if !slices.ContainsFunc(commands, named(command.Name)) {
			commands = append(commands, command)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.EqualFunc(commands, s.sentCommands, func(a, b client.SlashCommand) bool {
		return a.Name == b.Name && a.Description == b.Description && a.ArgumentHint == b.ArgumentHint
	}) {
		return
	}
	s.sentCommands = commands
	update := &sdk.SessionAvailableCommandsUpdate{}
	for _, command := range commands {
		available := sdk.AvailableCommand{Name: command.Name, Description: text.OneLine(command.Description, 400)}
		// Any file or skill takes arguments, and some editors send none unless there is a hint.
		if hint := command.ArgumentHint; hint != "" || command.Source != "" {
			available.Input = &sdk.AvailableCommandInput{Unstructured: &sdk.UnstructuredCommandInput{Hint: text.OneLine(hint, 400)}}
		}
		update.AvailableCommands = append(update.AvailableCommands, available)
	}
	s.sendAside(sdk.SessionUpdate{AvailableCommandsUpdate: update})
}

// request returns the turn that a message asks for. The agents service expands the user's own commands.
func (s *session) request(ctx context.Context, m message) (client.TurnRequest, error) {
	s.mu.Lock()
	request := s.nextTurn()
	s.mu.Unlock()
	request.Message = events.UserMessage{Text: m.text, Images: m.images}
	name, arguments := client.CutSlash(m.text)
	request.Piped, request.KeepAgent = m.attached, !m.namesAgent && name == "" // KeepAgent would ignore the command too
	if !slices.ContainsFunc(builtIn(), named(name)) {
		return request, nil
	}
	if own, err := s.client.SlashCommands(ctx); err != nil || slices.ContainsFunc(own, named(name)) {
		return request, err
	}
	switch {
	case name == "plan":
		request.Message.Text, request.PlanFirst = arguments, new(true)
	case arguments != "" || len(m.images) > 0:
		return request, invalid("/%s takes nothing after it; send the rest as a message of its own", name)
	case name == "compact":
		request.Goal, request.Message = events.GoalCompact, events.UserMessage{}
	default:
		return s.resumption(ctx, request)
	}
	return request, nil
}

func (s *session) resumption(ctx context.Context, request client.TurnRequest) (client.TurnRequest, error) {
	s.mu.Lock()
	root := s.tree.Root
	open, cutShort, last := root.Open, root.CutShort(), root.LastTurn
	s.mu.Unlock()
	request.Message = events.UserMessage{}
	if cutShort {
		return client.GoOn(request, last)
	} else if !open {
		return request, invalid("no turn is waiting to be resumed")
	}
	now, err := s.client.Find(ctx, string(s.id))
	request.Resume, request.Attach = now.Status == client.Interrupted, now.Status != client.Interrupted
	return request, err
}
