package shell

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/internal/shellsyntax"
)

// viewers print their files, or parts of them, as they are. Each has the options that
// take a value.
var viewers = map[string][]string{
	"cat": nil, "head": {"-n", "-c"}, "tail": {"-n", "-c"}, "sed": {"-e"},
	"nl": {"-b", "-i", "-n", "-s", "-v", "-w"},
}

// printout is a file, or a pattern of files, that a line plainly prints.
type printout struct {
	path string // relative to the workspace, or absolute
	glob bool
	// early is set if nothing before it can have changed the file.
	early bool
}

// printScan follows the top level of a line.
type printScan struct {
	folder string
	lost   bool // the folder is not known
	acted  bool
	found  []printout
}

// printouts returns the files that a line prints with cat, head, tail, nl or sed -n.
func printouts(command string, start workdir) []printout {
	statements, _ := shellsyntax.Parse(command)
	scan := printScan{folder: string(start)}
	for _, statement := range statements {
		scan.statement(statement)
	}
	return scan.found
}

func (s *printScan) statement(statement *syntax.Stmt) {
	list, _ := statement.Cmd.(*syntax.BinaryCmd)
	words := shellsyntax.Words(statement.Cmd)
	switch files, prints := printedBy(statement); {
	case list != nil && !shellsyntax.IsPipe(list) && !statement.Background:
		s.statement(list.X)
		s.statement(list.Y)
	case prints:
		for _, file := range files {
			s.add(file)
		}
	case len(words) > 0 && slices.Contains([]string{"cd", "pushd", "popd"}, words[0]):
		s.lost = s.lost || len(words) != 2 || words[1] == "" || words[0] != "cd"
		if !s.lost {
			s.folder = s.locate(words[1])
		}
	case len(words) == 0 || !slices.Contains([]string{"echo", "printf", "ls", "pwd", "wc"}, words[0]) || len(statement.Redirs) > 0:
		s.acted = true
	}
}

func (s *printScan) locate(name string) string {
	if path.IsAbs(name) {
		return name
	}
	return path.Join(s.folder, name)
}

func (s *printScan) add(file *syntax.Word) {
	split := &syntax.Word{Parts: slices.Clone(file.Parts)}
	syntax.SplitBraces(split)
	for word, err := range expand.BracesSeq(nil, split) {
		if err != nil || s.lost || len(s.found) >= maxSeenFiles {
			return
		}
		if name, ok := shellsyntax.Literal(word); ok {
			glob := strings.ContainsAny(shellsyntax.Unquoted(word.Parts), "*?[")
			s.found = append(s.found, printout{path: s.locate(name), glob: glob, early: !s.acted})
		}
	}
}

// printedBy returns the files that a viewer, or a pipeline of viewers, prints to the
// command's own output.
func printedBy(statement *syntax.Stmt) (files []*syntax.Word, prints bool) {
	for _, redirect := range statement.Redirs {
		if redirect.Op == syntax.RdrIn && redirect.N == nil {
			files = append(files, redirect.Word)
		} else if redirect.N == nil || redirect.N.Value != "2" {
			return nil, false
		}
	}
	switch command := statement.Cmd.(type) {
	case *syntax.BinaryCmd:
		if !shellsyntax.IsPipe(command) {
			return nil, false
		}
		first, firstPrints := printedBy(command.X)
		others, passesOn := printedBy(command.Y)
		return first, firstPrints && passesOn && len(others) == 0
	case *syntax.CallExpr:
		operands, views := viewed(command)
		return append(files, operands...), views
	}
	return nil, false
}

// viewed returns a viewer's operands.
func viewed(call *syntax.CallExpr) (operands []*syntax.Word, views bool) {
	words := shellsyntax.Words(call)
	if len(words) == 0 {
		return nil, false
	}
	valued, views := viewers[words[0]]
	for at := 1; at < len(words); at++ {
		if slices.Contains(valued, words[at]) {
			at++
		} else if !strings.HasPrefix(words[at], "-") {
			operands = append(operands, call.Args[at])
		}
	}
	if words[0] == "sed" {
		inPlace := slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-i") || strings.HasPrefix(word, "--in") })
		views = slices.Contains(words, "-n") && !inPlace
		if !slices.Contains(words, "-e") && len(operands) > 0 {
			operands = operands[1:] // the first is the script
		}
	}
	return operands, views
}
