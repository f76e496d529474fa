package shellsyntax

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// searchers exit with 1 when they find nothing.
var searchers = strings.Fields("grep egrep fgrep zgrep rg ag ack pgrep which lsof test [")

// NotFoundCode returns the exit code by which a statement says only that it found
// nothing, as grep does with 1. It returns 0 if every other code is a failure.
func NotFoundCode(statement *syntax.Stmt) int {
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		return searchCode(Words(command))
	case *syntax.TestClause:
		return 1
	case *syntax.BinaryCmd:
		if last := Words(command.Y.Cmd); command.Op == syntax.AndStmt && len(last) > 0 && (last[0] == "echo" || last[0] == "printf") {
			return NotFoundCode(command.X)
		}
		if command.Op == syntax.AndStmt && !cannotFail(command.X) {
			return 0
		}
		return NotFoundCode(command.Y)
	case *syntax.Block:
		return lastNotFoundCode(command.Stmts)
	case *syntax.Subshell:
		return lastNotFoundCode(command.Stmts)
	case *syntax.ForClause:
		return lastNotFoundCode(command.Do)
	case *syntax.WhileClause:
		return lastNotFoundCode(command.Do)
	}
	return 0
}

// cannotFail reports whether a statement is not what a 1 after it would come from.
func cannotFail(statement *syntax.Stmt) bool {
	words := Words(statement.Cmd)
	return len(words) > 0 && (words[0] == "cd" || words[0] == "echo") || NotFoundCode(statement) == 1
}

func lastNotFoundCode(statements []*syntax.Stmt) int {
	if len(statements) == 0 {
		return 0
	}
	return NotFoundCode(statements[len(statements)-1])
}

func searchCode(words []string) int {
	const someFailed = 123 // of GNU's xargs
	greps := func(word string) bool { return strings.HasSuffix(word, "grep") || word == "rg" }
	switch {
	case len(words) == 0:
		return 0
	case slices.Contains(searchers, words[0]), words[0] == "git" && slices.Contains(words[:min(len(words), 4)], "grep"),
		words[0] == "find" && slices.ContainsFunc(words, greps):
		return 1
	case words[0] == "xargs" && slices.ContainsFunc(words, greps):
		return someFailed
	}
	return 0
}
