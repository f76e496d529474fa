package shellsyntax

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var (
	bashBuiltins  = strings.Fields("source pushd popd shopt mapfile readarray")
	bashVariables = strings.Fields("RANDOM SECONDS PIPESTATUS BASH_SOURCE BASH_REMATCH BASHPID OSTYPE UID EUID")
)

// BashOnly names the first construct that a POSIX shell would reject or read differently, or returns "".
func BashOnly(statements []*syntax.Stmt) (found string) {
	Walk(statements, func(node syntax.Node) bool {
		found = cmp.Or(found, bashCommand(node), bashWord(node))
		return found == ""
	})
	return found
}

func bashCommand(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.TestClause:
		return "[[ ]]"
	case *syntax.ArithmCmd, *syntax.CStyleLoop, *syntax.LetClause:
		return "an arithmetic command"
	case *syntax.CoprocClause:
		return "coproc"
	case *syntax.ForClause:
		return when(node.Select, "select")
	case *syntax.FuncDecl:
		return when(node.RsrvWord, "the keyword function")
	case *syntax.DeclClause:
		return when(node.Variant.Value == "declare" || node.Variant.Value == "typeset", node.Variant.Value)
	case *syntax.BinaryCmd:
		return when(node.Op == syntax.PipeAll, "|&")
	case *syntax.CaseItem:
		return when(node.Op != syntax.Break, node.Op.String())
	case *syntax.Assign:
		return when(node.Append || node.Index != nil || node.Array != nil, "an array or +=")
	case *syntax.Redirect:
		return bashRedirect(node)
	case *syntax.CallExpr:
		return bashCall(node)
	}
	return ""
}

func bashRedirect(r *syntax.Redirect) string {
	switch target := r.Word.Lit(); {
	case r.Op == syntax.RdrAll, r.Op == syntax.AppAll, r.Op == syntax.WordHdoc:
		return r.Op.String()
	case r.Op == syntax.DplOut && strings.Trim(target, "0123456789-") != "":
		return ">& with a file"
	case r.N != nil && len(r.N.Value) > 1:
		return "the descriptor " + r.N.Value
	default:
		return when(strings.HasPrefix(target, "/dev/tcp/") || strings.HasPrefix(target, "/dev/udp/"), target)
	}
}

func bashCall(call *syntax.CallExpr) string {
	switch words := append(Words(call), "", ""); {
	case slices.ContainsFunc(call.Args, expandsBraces):
		return "{a,b}"
	case slices.Contains(bashBuiltins, words[0]):
		return words[0]
	case words[0] == "echo" && slices.Contains([]string{"-e", "-ne", "-en", "-E"}, words[1]), words[0] == "printf" && words[1] == "-v":
		return words[0] + " " + words[1]
	default:
		return when((words[0] == "[" || words[0] == "test") && slices.Contains(words, "=="), "== in a test")
	}
}

func bashWord(node syntax.Node) string {
	switch node := node.(type) {
	case *syntax.WordIter:
		return when(slices.ContainsFunc(node.Items, expandsBraces), "{a,b}")
	case *syntax.SglQuoted:
		return when(node.Dollar, "$'...'")
	case *syntax.DblQuoted:
		return when(node.Dollar, `$"..."`)
	case *syntax.ProcSubst:
		return node.Op.String() + " )"
	case *syntax.ExtGlob:
		return "an extended glob"
	case *syntax.ArithmExp:
		return when(node.Bracket, "$[ ]")
	case *syntax.UnaryArithm:
		return when(node.Op == syntax.Inc || node.Op == syntax.Dec, node.Op.String())
	case *syntax.CmdSubst:
		return when(len(node.Stmts) == 1 && node.Stmts[0].Cmd == nil, "$(< file)")
	case *syntax.ParamExp:
		if node.Param != nil && slices.Contains(bashVariables, node.Param.Value) {
			return "$" + node.Param.Value
		}
		changesCase := node.Exp != nil && strings.ContainsAny(node.Exp.Op.String(), "^,@")
		return when(node.Excl || node.Index != nil || node.Slice != nil || node.Repl != nil || changesCase, "an extended form of ${ }")
	}
	return ""
}

func expandsBraces(word *syntax.Word) bool {
	return syntax.SplitBraces(&syntax.Word{Parts: slices.Clone(word.Parts)})
}

func when(holds bool, name string) string {
	if holds {
		return name
	}
	return ""
}
