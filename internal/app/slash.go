package app

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/project/commands"
)

// Commands tells where the user's own command files are.
func (a *App) Commands() commands.Library {
	skills := a.Skills()
	configs := cmp.Or(a.Config.Getenv("XDG_CONFIG_HOME"), filepath.Join(skills.Home, ".config"))
	return commands.Library{Library: skills, OpenCodeDir: filepath.Join(configs, "opencode")}
}

func (a *App) findSlashCommands(ctx context.Context, query protocol.SlashQuery) (protocol.SlashCommands, error) {
	if rest, ofServer := strings.CutPrefix(query.Name, protocol.ExternalPrefix); ofServer {
		server, _, _ := strings.Cut(rest, "__")
		prompt, err := protocol.GetPrompt.Call(ctx, a.Bus, protocol.PromptRequest{Name: query.Name, Arguments: query.Arguments})
		found := protocol.SlashCommand{Name: query.Name, Kind: protocol.SlashPrompt, Source: server, Body: prompt}
		return protocol.SlashCommands{List: []protocol.SlashCommand{found}}, err
	}
	set := a.Commands().Load(query.Workspace)
	prompts, _ := protocol.ListPrompts.Call(ctx, a.Bus, protocol.PromptQuery{}) // the files work without them
	for _, prompt := range prompts {
		set.AddPrompt(prompt)
	}
	if query.Name == "" {
		return set.List(), nil
	}
	found, err := set.Find(query.Name)
	return protocol.SlashCommands{List: found}, err
}
