package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/internal/shellsyntax"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// workdir is the folder that a command runs in, with its links resolved: relative to
// the workspace if it is inside, and empty for the workspace itself.
type workdir string

func resolveWorkdir(call *tool.Call, given string) (workdir, error) {
	if strings.TrimSpace(given) == "" {
		return "", nil
	}
	resolved, err := paths.Resolve(call, given)
	if err != nil {
		return "", fmt.Errorf("workdir: %w", err)
	}
	if resolved == "." {
		return "", nil
	}
	return workdir(resolved), nil
}

func (w workdir) cd() string {
	if strings.HasPrefix(string(w), "-") {
		w = "./" + w
	}
	return "cd " + rule.Quote(string(w))
}

// forJudging returns the line as a person would type it. Rules, grants, questions and the
// audit then need to know nothing of workdir.
func (w workdir) forJudging(command string) string {
	if w == "" {
		return command
	}
	if statements, _ := shellsyntax.Parse(command); len(statements) == 0 || statements[0].Background {
		return w.cd() + "; " + command
	}
	return w.cd() + " && " + command
}

// script does what the judged line does, or nothing if the folder cannot be entered.
func (w workdir) script(command string) string {
	if w == "" {
		return command
	}
	return w.cd() + " || exit; " + command
}

// check leaves a folder outside the workspace to the sandbox's shell, which has its own /tmp.
func (w workdir) check(call *tool.Call) error {
	folder := string(w)
	switch {
	case w == "", filepath.IsAbs(folder) && call.Confinement.Sandbox:
		return nil
	case !filepath.IsAbs(folder):
		folder = filepath.Join(call.Workspace, folder)
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return fmt.Errorf("not run: the workdir %q is not a folder; give one that exists, relative to the workspace %s",
			text.OneLine(string(w), 200), call.Workspace)
	}
	return nil
}

// carryOverNote is for a line that only changes its own shell, which then ends. With
// mayShow it may also print where it is.
func carryOverNote(command string, mayShow bool) string {
	if !slices.ContainsFunc([]string{"cd", "pushd", "export", "activate", "="},
		func(word string) bool { return strings.Contains(command, word) }) {
		return ""
	}
	statements, _ := shellsyntax.Parse(command)
	var moves, sets, acts bool
	shellsyntax.Walk(statements, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt, *syntax.BinaryCmd:
			return true
		case *syntax.Redirect:
			acts = acts || node.Op != syntax.DplOut && node.Word.Lit() != "/dev/null"
		case *syntax.DeclClause:
			sets = true
			acts = acts || !slices.ContainsFunc(node.Args, func(a *syntax.Assign) bool { return a.Name != nil })
		case *syntax.CallExpr:
			switch words := shellsyntax.Words(node); {
			case len(words) == 0, activates(words):
				sets = true
			case words[0] == "cd", words[0] == "pushd":
				moves = true
			case words[0] != "exit" && (words[0] != "pwd" || !mayShow):
				acts = true
			}
		case syntax.Command:
			acts = true
		}
		return false
	})
	switch {
	case acts || !moves && !sets:
		return ""
	case !sets:
		return `[cd does not carry over: each command starts in the workspace. Give "workdir", or write cd DIR && COMMAND.]`
	}
	return "[This does not carry over: each command starts in a new shell, in the workspace. " +
		"Put it before the command that needs it, joined with &&.]"
}

// activates reports whether a command turns on a virtual environment.
func activates(words []string) bool {
	sources := words[0] == "source" || words[0] == "."
	return len(words) > 1 &&
		(sources && strings.HasPrefix(filepath.Base(words[1]), "activate") || words[0] == "conda" && words[1] == "activate")
}
