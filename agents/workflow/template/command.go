package template

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/internal/shellsyntax"
	"github.com/kamaji/kamaji/internal/text"
)

// marker stands for a reference while the command is parsed.
const marker = "%kamaji-value%"

// fillCommand fills in a shell command, so that each value is one quoted word or part
// of one. It refuses a reference in a place where no quoting would hold.
func fillCommand(source string, values Values) (string, error) {
	p, err := parse(source)
	if err != nil || len(p.references) == 0 {
		return source, err
	}
	marked := p.join(func(int) string { return marker })
	file, err := syntax.NewParser().Parse(strings.NewReader(marked), "")
	if err != nil {
		return "", fmt.Errorf("the command is not valid shell: %w", err)
	}
	quotes := quotesAround(marked, file)
	if len(quotes) != len(p.references) || strings.Contains(source, marker) {
		return "", errors.New("a value can stand in a command only as an argument, or in an assignment; " +
			"assign it first, as in v={{ inputs.name }}; and use \"$v\" here")
	}
	evaluator := findEvaluator(file)
	filled := p.join(func(at int) string {
		value := strings.ReplaceAll(values(p.references[at]), "\x00", "")
		if evaluator != "" && mayBeCode(value) {
			err = fmt.Errorf("the value %q could run as code, because bash evaluates text in %s; use a program such as expr there", text.OneLine(value, 60), evaluator)
		}
		return quotes[at] + "'" + strings.ReplaceAll(value, "'", `'\''`) + "'" + quotes[at]
	})
	return filled, err
}

// quotesAround returns, in order, the quote that is open at each marker that
// stands in a plain word. It passes over the other markers.
func quotesAround(command string, file *syntax.File) []string {
	open := map[int]string{} // by the marker's offset
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			return !node.Backquotes // which take backslashes away before the quotes are read
		case *syntax.CallExpr:
			for _, word := range dataArguments(node.Args) {
				markIn(command, word.Parts, "", open)
			}
		case *syntax.Assign:
			if node.Value != nil {
				markIn(command, node.Value.Parts, "", open)
			}
		case *syntax.Redirect:
			if node.Op == syntax.Hdoc || node.Op == syntax.DashHdoc {
				return false
			}
			markIn(command, node.Word.Parts, "", open)
		case *syntax.WordIter:
			for _, word := range node.Items {
				markIn(command, word.Parts, "", open)
			}
		case *syntax.CaseClause:
			markIn(command, node.Word.Parts, "", open)
		case *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.ParamExp:
			return false
		}
		return true
	})
	var quotes []string
	for offset := range len(command) {
		if quote, marked := open[offset]; marked {
			quotes = append(quotes, quote)
		}
	}
	return quotes
}

// dataArguments leaves out the arguments that a shell would read as a program.
func dataArguments(words []*syntax.Word) []*syntax.Word {
	names := make([]string, len(words))
	for at, word := range words {
		names[at] = word.Lit()
	}
	if len(names) > 0 && (names[0] == "eval" || names[0] == "trap") {
		return nil
	}
	if at := shellsyntax.ScriptIndex(names); at >= 0 {
		return slices.Concat(words[:at], words[at+1:])
	}
	return words
}

func markIn(command string, parts []syntax.WordPart, quote string, open map[int]string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			markBetween(command, part, quote, open)
		case *syntax.SglQuoted:
			if !part.Dollar {
				markBetween(command, part, "'", open)
			}
		case *syntax.DblQuoted:
			markIn(command, part.Parts, `"`, open)
		}
	}
}

func markBetween(command string, node syntax.Node, quote string, open map[int]string) {
	for at := int(node.Pos().Offset()); at < int(node.End().Offset()); at++ {
		// A backslash would escape the opening quote, and a dollar change its meaning.
		spoilt := quote != "'" && at > 0 && (command[at-1] == '\\' || command[at-1] == '$')
		if strings.HasPrefix(command[at:], marker) && !spoilt {
			open[at] = quote
		}
	}
}
