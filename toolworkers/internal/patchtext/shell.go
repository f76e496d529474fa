package patchtext

import (
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// InCommand returns the patch of a shell command that does nothing but apply it,
// and the folder of a leading "cd FOLDER &&". The patch is "" for any other command.
func InCommand(command string) (patch, folder string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil || len(file.Stmts) != 1 {
		return "", ""
	}
	statement := file.Stmts[0]
	if both, ok := statement.Cmd.(*syntax.BinaryCmd); ok && both.Op == syntax.AndStmt {
		words := wordsOf(both.X)
		if len(words) != 2 || words[0] != "cd" || len(both.X.Redirs) > 0 {
			return "", ""
		}
		statement, folder = both.Y, words[1]
	}
	switch words := wordsOf(statement); {
	case len(words) == 0 || words[0] != "apply_patch" && words[0] != "applypatch":
	case len(words) == 2 && len(statement.Redirs) == 0:
		return words[1], folder
	case len(words) == 1 && len(statement.Redirs) == 1 && statement.Redirs[0].Hdoc != nil:
		// The text is taken as written even if the delimiter has no quotes: a $ in a
		// patch is code.
		return command[statement.Redirs[0].OpPos.Offset():], folder
	}
	return "", ""
}

// wordsOf returns the words of a simple command, or nil if only a shell can tell them.
func wordsOf(statement *syntax.Stmt) []string {
	call, ok := statement.Cmd.(*syntax.CallExpr)
	if !ok || len(call.Assigns) > 0 {
		return nil
	}
	words, err := expand.Fields(&expand.Config{NoUnset: true}, call.Args...)
	if err != nil {
		return nil
	}
	return words
}
