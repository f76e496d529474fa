package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/userfile"
	"github.com/kamaji/kamaji/permissions/trust"
	"github.com/kamaji/kamaji/toolworkers/project"
	"github.com/kamaji/kamaji/workspace"
)

const (
	claude   = "claude-code"
	codex    = "codex"
	openCode = "opencode"
	anyAgent = "other agents"
)

// place is where another agent keeps something.
type place struct {
	agent, path string
	// unused says what to do in its place. It is shown if nothing there is in use.
	unused string
}

const (
	addServers     = "add its MCP servers with `kamaji mcp add`, and put its settings in config.toml"
	importIt       = "import what applies from AGENTS.md, with @PATH"
	oneFile        = "a folder's AGENTS.md comes first; import this from there, with @PATH"
	yourOwn        = "import it from the AGENTS.md in Kamaji's config folder, with @PATH"
	writePersonas  = "write its agents as personas, in .kamaji/agents"
	writeCommands  = "copy its files to the commands folder in Kamaji's config folder"
	nothingUsable  = "it has nothing that Kamaji can use, or all of it is replaced by files of the same names"
	writeHooksHere = "write what it does as hooks or script tools"
)

func projectPlaces(folder string) []place {
	return under(folder, []place{
		{anyAgent, "AGENTS.md", "it is empty, or AGENTS.override.md replaces it"}, {codex, "AGENTS.override.md", "it is empty"},
		{anyAgent, ".agents/skills", nothingUsable},
		{claude, "CLAUDE.md", oneFile}, {claude, "CLAUDE.local.md", "it is empty"}, {claude, ".claude/CLAUDE.md", oneFile},
		{claude, ".claude/commands", nothingUsable}, {claude, ".claude/agents", nothingUsable}, {claude, ".claude/skills", nothingUsable},
		{claude, ".claude/rules", importIt}, {claude, ".claude/output-styles", writePersonas},
		{codex, ".codex/config.toml", addServers}, {codex, ".codex/hooks.json", writeHooksHere}, {codex, ".codex/agents", writePersonas},
		{openCode, ".opencode/commands", nothingUsable}, {openCode, ".opencode/command", nothingUsable},
		{openCode, ".opencode/agents", writePersonas}, {openCode, ".opencode/agent", writePersonas},
		{openCode, ".opencode/skills", "move them to .agents/skills"}, {openCode, ".opencode/plugins", writeHooksHere},
		{openCode, "opencode.json", addServers}, {openCode, "opencode.jsonc", addServers},
		{openCode, ".opencode/opencode.json", addServers},
		{anyAgent, "GEMINI.md", importIt}, {anyAgent, ".cursorrules", importIt}, {anyAgent, ".cursor/rules", importIt},
		{anyAgent, ".github/copilot-instructions.md", importIt},
	})
}

func userPlaces(home, codexDir, openCodeDir string) []place {
	return slices.Concat(
		under(home, []place{
			{anyAgent, ".agents/skills", nothingUsable}, {claude, ".claude/CLAUDE.md", yourOwn},
			{claude, ".claude/commands", nothingUsable},
			{claude, ".claude/agents", nothingUsable}, {claude, ".claude/skills", nothingUsable}, {claude, ".claude/rules", yourOwn},
			{claude, ".claude.json", "add its MCP servers with `kamaji mcp add`"}, {claude, ".claude/plugins", "plugins are not loaded"},
		}),
		under(codexDir, []place{
			{codex, "config.toml", addServers}, {codex, "AGENTS.md", yourOwn}, {codex, "prompts", writeCommands},
			{codex, "skills", "move them to ~/.agents/skills"},
		}),
		under(openCodeDir, []place{
			{openCode, "commands", nothingUsable}, {openCode, "command", nothingUsable}, {openCode, "AGENTS.md", yourOwn},
			{openCode, "opencode.json", addServers}, {openCode, "opencode.jsonc", addServers},
			{openCode, "agents", writePersonas}, {openCode, "agent", writePersonas},
		}),
	)
}

func under(folder string, places []place) []place {
	if !filepath.IsAbs(folder) {
		return nil
	}
	for i := range places {
		places[i].path = filepath.Join(folder, places[i].path)
	}
	return places
}

// use is something that Kamaji has taken from a file. A file of instructions has no name.
type use struct{ file, kind, name string }

// checkOtherAgents lists the files that were written for other agents: those in use, those that wait for trust, and the rest.
func (e *checker) checkOtherAgents(ctx context.Context, a *app.App) {
	library, root := a.Commands(), e.config.Workspace
	places := userPlaces(library.Home, cmp.Or(e.config.Getenv("CODEX_HOME"), filepath.Join(library.Home, ".codex")), library.OpenCodeDir)
	for _, folder := range userfile.FromRoot(root) {
		if folder != filepath.Clean(library.Home) {
			places = append(places, projectPlaces(folder)...)
		}
	}
	uses, servers := e.findUses(ctx, a), e.checkServerFiles()
	for _, at := range places {
		if _, err := os.Stat(at.path); err != nil || slices.Contains(servers, at.path) {
			continue
		}
		state := cmp.Or(describeUses(uses, at.path), "not used; "+at.unused)
		e.report(at.agent, OK, "%s: %s", workspace.Rel(root, at.path), state)
	}
	for _, file := range e.config.DescribeHookFiles() {
		check, status := "hooks", Warning
		if strings.Contains(file.Name, ".claude/") {
			check = claude
		}
		if file.State == config.HooksInUse {
			status = OK
		}
		e.report(check, status, "%s: %s; %s", file.Name, file.State, file.Summary)
	}
}

// checkServerFiles reports the workspace's files that list MCP servers, and returns their paths.
func (e *checker) checkServerFiles() (paths []string) {
	for _, file := range e.config.OwnFiles() {
		if file.Name != trust.ServersFile && !slices.Contains(trust.OtherServersFiles(), file.Name) {
			continue
		}
		paths = append(paths, filepath.Join(e.config.Workspace, file.Name))
		switch {
		case file.Status == trust.Trusted:
			e.report(anyAgent, OK, "%s: in use, for its MCP servers", file.Name)
		case file.Status != trust.Unreadable:
			e.report(anyAgent, Warning, "%s: waits for trust, for its MCP servers; review it, then run `kamaji trust`", file.Name)
		}
	}
	return paths
}

// findUses also reports the command files that are broken, since nothing reads them at a start.
func (e *checker) findUses(ctx context.Context, a *app.App) (uses []use) {
	root := e.config.Workspace
	commands, err := protocol.FindSlashCommands.Call(ctx, a.Bus, protocol.SlashQuery{Workspace: root})
	if err != nil {
		e.report("extensions", Failed, "%v", err)
	}
	for _, problem := range commands.Problems {
		e.report("extensions", Warning, "%s", problem)
	}
	for _, command := range commands.List {
		if command.Kind == protocol.SlashFile {
			uses = append(uses, use{command.Source, "command", "/" + command.Name})
		}
	}
	for _, found := range a.Skills().Load(root).List {
		uses = append(uses, use{found.Source, "skill", found.Name})
	}
	personas, _ := a.Personas(ctx) // the services have answered already
	for _, persona := range personas.List {
		uses = append(uses, use{persona.Source, "agent", persona.Name})
	}
	// Imports follow their file, and count for it.
	var importer string
	for _, file := range project.ReadInstructions(a.Skills(), root).Files {
		uses = append(uses, use{file: file.Path})
		if file.From == "" {
			importer = file.Path
		} else {
			uses = append(uses, use{importer, "import", workspace.Rel(root, file.Path)})
		}
	}
	return uses
}

// describeUses returns "" if nothing is taken from a file or a folder.
func describeUses(uses []use, path string) (state string) {
	const most = 8
	var kind string
	var names []string
	for _, used := range uses {
		if used.file == path || strings.HasPrefix(used.file, path+"/") {
			state = "in use"
			if used.name != "" {
				kind, names = used.kind, append(names, used.name)
			}
		}
	}
	if len(names) == 0 {
		return state
	}
	state = fmt.Sprintf("in use; %s: %s", display.Count(len(names), kind), strings.Join(names[:min(len(names), most)], ", "))
	if len(names) > most {
		state += ", …"
	}
	return state
}
