package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/internal/shellsyntax"
)

// editors wait for keys even with no terminal and no input.
var editors = []string{"vi", "vim", "nvim", "vimdiff", "nano", "pico", "emacs"}

// openedEditor names an editor that a script opens for a person. One that is given
// options or input may be running a script of its own, and does not count.
func openedEditor(script string) (name string) {
	if !slices.ContainsFunc(editors, func(editor string) bool { return strings.Contains(script, editor) }) {
		return ""
	}
	statements, _ := shellsyntax.Parse(script) // the shell will say what is wrong
	shellsyntax.Walk(statements, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.BinaryCmd:
			return node.Op != syntax.Pipe
		case *syntax.Stmt:
			return len(node.Redirs) == 0
		case *syntax.CallExpr:
			if len(node.Args) > 0 && slices.Contains(editors, path.Base(node.Args[0].Lit())) && !slices.ContainsFunc(node.Args[1:], isOption) {
				name = node.Args[0].Lit()
			}
		}
		return true
	})
	return name
}

// isOption does not count +12, which only picks a line.
func isOption(word *syntax.Word) bool {
	first, ok := word.Parts[0].(*syntax.Lit)
	return ok && (strings.HasPrefix(first.Value, "-") ||
		strings.HasPrefix(first.Value, "+") && (len(word.Parts) > 1 || strings.Trim(first.Value, "+0123456789") != ""))
}
