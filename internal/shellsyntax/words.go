// Package shellsyntax answers questions about a command line from its text alone.
package shellsyntax

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Parse reads a script as bash does. With an error it returns the statements
// before it, which a shell would run.
func Parse(script string) (statements []*syntax.Stmt, _ error) {
	for statement, err := range syntax.NewParser().StmtsSeq(strings.NewReader(script)) {
		if err != nil {
			return statements, err
		}
		statements = append(statements, statement)
	}
	return statements, nil
}

// Walk visits every node of some statements, as [syntax.Walk] does.
func Walk(statements []*syntax.Stmt, visit func(syntax.Node) bool) {
	for _, statement := range statements {
		syntax.Walk(statement, visit)
	}
}

// Literal returns a word without its quotes and escapes, unless it has a variable
// or a substitution. Wildcards, braces and tildes stay as they are.
func Literal(word *syntax.Word) (text string, ok bool) { return literal(word.Parts, false) }

func literal(parts []syntax.WordPart, quoted bool) (string, bool) {
	var text strings.Builder
	for _, part := range parts {
		piece, ok := "", false
		switch part := part.(type) {
		case *syntax.Lit:
			piece, ok = unescape(part.Value, quoted), true
		case *syntax.SglQuoted:
			piece, ok = part.Value, !part.Dollar
		case *syntax.DblQuoted:
			piece, ok = literal(part.Parts, true)
		}
		if !ok {
			return "", false
		}
		text.WriteString(piece)
	}
	return text.String(), true
}

func unescape(written string, quoted bool) string {
	var text strings.Builder
	for i := 0; i < len(written); i++ {
		if written[i] == '\\' && i+1 < len(written) && (!quoted || strings.IndexByte("$`\"\\", written[i+1]) >= 0) {
			i++
		}
		text.WriteByte(written[i])
	}
	return text.String()
}

// Words returns the words of a simple command, with the program's folder left out.
// A word that is not [Literal] is empty. Any other kind of command has no words.
func Words(command syntax.Command) (words []string) {
	if call, ok := command.(*syntax.CallExpr); ok {
		for _, word := range call.Args {
			text, _ := Literal(word)
			words = append(words, text)
		}
	}
	if len(words) > 0 && words[0] != "" {
		words[0] = path.Base(words[0])
	}
	return words
}

// ScriptIndex returns the place of the script among words that have a shell run one,
// as env bash -lc SCRIPT does, or else -1.
func ScriptIndex(words []string) int {
	shell, takesScript := false, false
	for at, word := range words {
		switch option := strings.HasPrefix(word, "-"); {
		case takesScript && !option:
			return at
		case IsShell(word):
			shell = true
		case shell && option && !strings.HasPrefix(word, "--") && strings.Contains(word, "c"):
			takesScript = true
		}
	}
	return -1
}

// IsShell reports whether a program is one of the shells of the Bourne family.
func IsShell(program string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh"}, path.Base(program))
}

// IsPipe reports whether a command joins two others with | or |&.
func IsPipe(command *syntax.BinaryCmd) bool {
	return command.Op == syntax.Pipe || command.Op == syntax.PipeAll
}

// Unquoted returns the plain text that stands outside all quotes.
func Unquoted(parts []syntax.WordPart) (bare string) {
	for _, part := range parts {
		if lit, ok := part.(*syntax.Lit); ok {
			bare += lit.Value
		}
	}
	return bare
}
