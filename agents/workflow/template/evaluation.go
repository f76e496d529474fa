package template

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/internal/shellsyntax"
)

// Quoting does not hold where bash takes text for an expression or a variable's name:
// n='a[$(command)]'; echo $((n)) runs the command. A value can get there by any path,
// so a command with such a place takes no value that looks like code.

// codePattern finds a substitution, the start of one, or an assignment to a variable
// such as PATH.
var codePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("`" + `|[$<>]\(|\$[{\[]|\$$|\\[0-7]{3}|\b[A-Z][A-Z_]+\s*[-+*/]?=`)
})

func mayBeCode(value string) bool { return codePattern().MatchString(value) }

// findEvaluator names the first place in a command at which bash evaluates text that
// is not written there, or returns "".
func findEvaluator(file *syntax.File) (found string) {
	syntax.Walk(file, func(node syntax.Node) bool {
		found = cmp.Or(found, evaluator(node))
		return found == ""
	})
	return found
}

func evaluator(node syntax.Node) string {
	name, evaluates := "arithmetic", false
	switch node := node.(type) {
	case *syntax.ArithmCmd, *syntax.CStyleLoop, *syntax.LetClause:
		evaluates = true
	case *syntax.ArithmExp:
		evaluates = varies(node.X)
	case *syntax.ArrayElem:
		evaluates = varies(node.Index)
	case *syntax.BinaryTest:
		evaluates = slices.Contains(strings.Fields("-eq -ne -lt -le -gt -ge"), node.Op.String())
	case *syntax.UnaryTest:
		name, evaluates = "[[ -v ]]", node.Op == syntax.TsVarSet
	case *syntax.Assign:
		name = "an assignment"
		evaluates = node.Name == nil || varies(node.Index) || slices.Contains(strings.Fields("RANDOM SRANDOM OPTIND HISTCMD SECONDS PS4 BASH_ENV"), node.Name.Value)
	case *syntax.ParamExp:
		name = "${ }"
		evaluates = node.Excl || varies(node.Index) || node.Slice != nil && (varies(node.Slice.Offset) || varies(node.Slice.Length)) ||
			node.Exp != nil && node.Exp.Op == syntax.OtherParamOps
	case *syntax.Redirect:
		name, evaluates = ">&", node.Op == syntax.DplOut && !fixed(node.Word)
	case *syntax.CallExpr:
		return evaluatingBuiltin(node.Args)
	}
	if !evaluates {
		return ""
	}
	return name
}

// evaluatingBuiltin names a command that may be given a variable's name in a value.
func evaluatingBuiltin(words []*syntax.Word) string {
	for len(words) > 1 && (words[0].Lit() == "command" || words[0].Lit() == "builtin") {
		words = words[1:]
	}
	if len(words) < 2 || !slices.ContainsFunc(words, func(word *syntax.Word) bool { return !fixed(word) }) {
		return ""
	}
	switch name := words[0].Lit(); name {
	case "read", "unset", "mapfile", "readarray", "compgen", "getopts", "wait", "let", "declare", "export":
		return name
	case "printf":
		if strings.HasPrefix(words[1].Lit(), "-v") || !fixed(words[1]) && len(words) > 2 {
			return name
		}
	case "test", "[":
		// Only a word that may be -v is dangerous, and a comparison of three words has none.
		for at, word := range words[1 : len(words)-1] {
			mayBeOption := word.Lit() == "-v" || !fixed(word) && !fixed(words[at+2])
			if mayBeOption || slices.ContainsFunc(word.Parts, isSplit) {
				return name
			}
		}
		if slices.ContainsFunc(words[len(words)-1].Parts, isSplit) {
			return name
		}
	}
	return ""
}

// isSplit reports whether a part of a word may become several words.
func isSplit(part syntax.WordPart) bool {
	switch part.(type) {
	case *syntax.ParamExp, *syntax.CmdSubst:
		return true
	}
	return false
}

func fixed(word *syntax.Word) bool {
	text, ok := shellsyntax.Literal(word)
	return ok && !strings.Contains(text, marker)
}

// varies reports whether an expression, which may be nil, has more than numbers in it.
func varies(expression syntax.ArithmExpr) (found bool) {
	if expression != nil {
		syntax.Walk(expression, func(node syntax.Node) bool {
			word, ok := node.(*syntax.Word)
			found = found || ok && (word.Lit() == "" || strings.Trim(word.Lit(), "0123456789@*") != "")
			return !found
		})
	}
	return found
}
