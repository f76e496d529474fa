package gitrepo

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitconfig"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// Controls are the paths that decide what git runs in a repository. They are absolute, may contain symlinks, and need
// not exist.
type Controls struct {
	HookFolders []string
	// Linked are the hooks that are links, and where they lead.
	Linked []string
	// Files are config files, what they include, and the scripts that they name.
	Files []string
}

// All lists every kind.
func (c Controls) All() []string { return slices.Concat(c.HookFolders, c.Linked, c.Files) }

// programKeys are the last parts of the names of the settings that hold a command.
var programKeys = strings.Fields(`fsmonitor sshcommand askpass editor pager gitproxy external command cmd
	textconv driver clean smudge process program helper`)

// hookNames are the hooks that run on a developer's machine.
var hookNames = strings.Fields(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
	commit-msg post-commit pre-rebase post-checkout post-merge pre-push post-rewrite pre-auto-gc post-index-change
	reference-transaction sendemail-validate`)

// ControlsOf reads the configuration of the work tree at top. Every include counts, whatever its condition, and so does
// every value of a setting, since a checkout can change which of them applies.
func ControlsOf(top string, getenv func(string) string) Controls {
	own, common := ignore.GitDirs(top)
	r := Repository{Top: top, Own: resolve(own), Common: resolve(common)}
	if r.Own == "" || r.Common == "" {
		return Controls{}
	}
	s := search{top: r.Top, home: getenv("HOME")}
	s.hooks(filepath.Join(r.Common, "hooks"))
	s.Files = append(s.Files, filepath.Join(r.Common, "commondir"), filepath.Join(r.Common, "objects", "info", "alternates"))
	for _, file := range append(gitconfig.UserFiles(getenv), filepath.Join(r.Common, "config"), filepath.Join(r.Own, "config.worktree")) {
		s.config(file, 0)
	}
	return s.Controls
}

type search struct {
	Controls
	top, home string
}

func (s *search) config(file string, depth int) {
	if slices.Contains(s.Files, file) || depth > gitconfig.MaxIncludeDepth {
		return
	}
	s.Files = append(s.Files, file)
	for _, e := range gitconfig.Parse(read(file)) {
		switch {
		case e.Value == "":
		case e.Includes():
			s.config(e.Path(filepath.Dir(file), s.home), depth+1)
		case e.Name() == "core.hookspath":
			s.hooks(e.Path(s.top, s.home))
		case slices.Contains(programKeys, e.Key):
			s.scripts(e.Value)
		}
	}
}

// scripts records the files that a command's first two words name: a program, or an interpreter's script.
func (s *search) scripts(command string) {
	words := strings.Fields(strings.TrimPrefix(command, "!"))
	for _, word := range words[:min(len(words), 2)] {
		if file := (gitconfig.Entry{Value: strings.Trim(word, `"'`)}).Path(s.top, s.home); isFile(file) {
			s.Files = append(s.Files, file)
		}
	}
}

func (s *search) hooks(folder string) {
	if strings.HasPrefix(s.top+"/", strings.TrimSuffix(resolve(folder), "/")+"/") && resolve(folder) != "" {
		// The folder holds the whole work tree, which must stay writable.
		for _, name := range hookNames {
			s.Files = append(s.Files, filepath.Join(folder, name))
		}
		return
	}
	s.HookFolders = append(s.HookFolders, folder)
	entries, _ := os.ReadDir(folder) // it need not exist
	for _, entry := range entries {
		hook := filepath.Join(folder, entry.Name())
		if slices.Contains(hookNames, entry.Name()) {
			s.managerConfig(read(hook))
		}
		if entry.Type() != fs.ModeSymlink {
			continue
		}
		if target, err := workspace.Resolve("/", hook); err == nil {
			s.Linked = append(s.Linked, hook, workspace.Abs("/", target))
		}
	}
}

// managerConfig records the file from which a hook manager takes its commands.
func (s *search) managerConfig(hook []byte) {
	for marker, names := range map[string]string{
		"pre-commit-config": ".pre-commit-config.yaml",
		"lefthook":          "lefthook.yml lefthook.yaml .lefthook.yml .lefthook.yaml lefthook-local.yml .lefthook-local.yml",
	} {
		for name := range strings.FieldsSeq(names) {
			if file := filepath.Join(s.top, name); bytes.Contains(hook, []byte(marker)) && !slices.Contains(s.Files, file) {
				s.Files = append(s.Files, file)
			}
		}
	}
}
