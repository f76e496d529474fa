package loop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
)

// This file has what a project's files add to a conversation: slash commands, and the instructions of subfolders.

// expansion is a message in the history whose shell commands have yet to run. No request is made until they have.
type expansion struct {
	message *models.Message
	parts   []events.PromptPart
}

// expand joins a command's parts. The calls are those of its shell commands, in order, once they have results.
func expand(parts []events.PromptPart, calls []*Call) string {
	var prompt strings.Builder
	for _, part := range parts {
		switch {
		case part.Shell == "":
			prompt.WriteString(part.Text)
		case len(calls) == 0:
			fmt.Fprintf(&prompt, "[`%s` was not run]", part.Shell)
		case calls[0].Start.Call == "":
			fmt.Fprintf(&prompt, "[`%s` was not run. %s]", part.Shell, calls[0].Result.Output)
			calls = calls[1:]
		default:
			prompt.WriteString(strings.TrimSuffix(calls[0].Result.Output, "\n"))
			calls = calls[1:]
		}
	}
	return prompt.String()
}

func (s *State) awaitShell(message *models.Message, command *events.SlashCommand) {
	if command != nil && slices.ContainsFunc(command.Parts, func(part events.PromptPart) bool { return part.Shell != "" }) {
		s.expansions = append(s.expansions, expansion{message, command.Parts})
	}
}

func (s *State) runInlineShell() events.ToolRequested {
	var calls []events.Call
	for _, part := range s.expansions[0].parts {
		if part.Shell != "" {
			calls = append(calls, events.Call{Name: "shell_execute", Input: encode(struct {
				Command string `json:"command"`
			}{part.Shell})})
		}
	}
	return events.ToolRequested{Calls: s.NameCalls(calls), Purpose: events.ForCommand}
}

// finishExpansion puts the outputs in their message. They share the room that is free, as a step's results do.
func (s *State) finishExpansion() {
	if len(s.expansions) == 0 {
		return // only in an inconsistent imported session
	}
	pending := s.expansions[0]
	s.expansions = s.expansions[1:]
	var outputs []*models.Message
	for _, call := range s.Turn.Calls {
		outputs = append(outputs, &models.Message{Role: models.Tool, Text: call.Result.Output, Answers: call.Call})
	}
	var calls []*Call
	for i, output := range shorten(outputs, s.roomForResults()) {
		shown := *s.Turn.Calls[i]
		shown.Result.Output = output.Text
		calls = append(calls, &shown)
	}
	if at := slices.Index(s.History, pending.message); at >= 0 {
		filled := *pending.message
		filled.Text = expand(pending.parts, calls)
		s.History[at] = &filled
		grown := len(filled.Text) - len(pending.message.Text)
		s.size.unmeasured += grown
		s.size.bytes += grown
	}
}

func (s *State) addInstructions(given events.InstructionsGiven) {
	s.addNotice(given.Text)
	if s.instructed == nil {
		s.instructed = map[string]uint64{}
	}
	for _, file := range given.Files {
		s.instructed[file] = s.Seq
	}
}

// Instructed reports whether a subfolder's instructions are in the history. A summary may have taken them out.
func (s *State) Instructed(file string) bool {
	seq, given := s.instructed[file]
	return given && slices.ContainsFunc(s.History, func(message *models.Message) bool { return message.Seq == seq })
}

// HeldForInstructions returns the result of a call that is not run because it could change a folder whose instructions
// the model has yet to see. It returns nil if the call changes nothing, or if no model made it.
func (s *State) HeldForInstructions(call *Call, planned protocol.Planned, verdict protocol.Verdict, files []string) events.Payload {
	effects := planned.Effects
	changes := len(effects.Writes) > 0 || effects.External || effects.Command != "" && !verdict.Confinement.OnlyReads
	if !changes || s.Turn.requested || len(files) == 0 {
		return nil
	}
	held := refuse(call, planned.Tool, protocol.HeldPrefix+strings.Join(files, " and ")+
		", which follow. Then make the call again, changed if they require it.")
	held.Title = planned.Title
	return held
}
