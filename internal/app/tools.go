package app

import (
	"slices"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/toolworkers/container"
	"github.com/kamaji/kamaji/toolworkers/files"
	"github.com/kamaji/kamaji/toolworkers/git"
	"github.com/kamaji/kamaji/toolworkers/lsp"
	"github.com/kamaji/kamaji/toolworkers/recall"
	"github.com/kamaji/kamaji/toolworkers/search"
	"github.com/kamaji/kamaji/toolworkers/self"
	"github.com/kamaji/kamaji/toolworkers/shell"
	"github.com/kamaji/kamaji/toolworkers/skills"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/toolworkers/web"
)

// tools lists every built-in tool, a family at a time.
func (a *App) tools(runner *process.Runner, languages *lsp.Servers, commands *shell.Shell) []*tool.Tool {
	return slices.Concat(
		files.Tools(),
		search.Tools(a.Config.Getenv),
		languages.Tools(),
		commands.Tools(),
		a.checker(runner).Tools(),
		git.Tools(runner),
		web.Tools(a.Config.Getenv),
		container.Tools(runner),
		self.Tools(),
		recall.Tools(a.Ledger),
		skills.Tools(a.Skills()),
	)
}
