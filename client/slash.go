package client

import (
	"context"

	"github.com/kamaji/kamaji/internal/protocol"
)

type (
	// SlashCommand is a command file, a skill or an MCP server's prompt. To run it, send "/name arguments" as a message.
	SlashCommand = protocol.SlashCommand
	SlashKind    = protocol.SlashKind
)

// The kinds of [SlashCommand].
const (
	SlashFile   = protocol.SlashFile
	SlashSkill  = protocol.SlashSkill
	SlashPrompt = protocol.SlashPrompt
)

// SlashCommands lists what can be typed as /name in this workspace, by name. It starts no MCP server.
func (c *Client) SlashCommands(ctx context.Context) ([]SlashCommand, error) {
	found, err := protocol.FindSlashCommands.Call(ctx, c.bus, protocol.SlashQuery{Workspace: c.Config.Workspace})
	return found.List, err
}

// HasSlashCommand reports whether a name is a command. If it is not, there is an error that says so, unless the name is
// more likely a path. Only its server knows whether there is an MCP prompt, so any is taken to exist.
func (c *Client) HasSlashCommand(ctx context.Context, name string) (bool, error) {
	if protocol.IsExternal(name) {
		return true, nil
	}
	found, err := protocol.FindSlashCommands.Call(ctx, c.bus, protocol.SlashQuery{Workspace: c.Config.Workspace, Name: name})
	return len(found.List) > 0, err
}

// CutSlash takes "/name arguments" apart. The name is empty if the message cannot be a command.
func CutSlash(message string) (name, arguments string) { return protocol.CutSlash(message) }
