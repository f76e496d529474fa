package shell

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/shellsyntax"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/pathglob"
)

// One command marks at most this many files as read, of this many bytes in all.
const (
	maxSeenFiles = 64
	maxSeenBytes = 16 << 20
)

// readTracker finds out which files of the workspace a command shows to the model.
type readTracker struct {
	call         *tool.Call
	printedFiles []printedFile
	contents     map[string][]byte // by resolved path
	bytes        int64
}

// trackReads is called before the command. A file is read as close as possible to when it is
// printed, so that a change during a long command does not count as seen.
func trackReads(call *tool.Call, command string, folder workdir) *readTracker {
	r := &readTracker{call: call, contents: map[string][]byte{}}
	if !call.Scripted {
		r.printedFiles = printedFiles(command, folder)
	}
	r.load(true)
	return r
}

func (r *readTracker) load(early bool) {
	for _, printed := range r.printedFiles {
		if printed.early != early {
			continue
		}
		names := []string{printed.path}
		if printed.glob && filepath.IsAbs(printed.path) {
			names, _ = filepath.Glob(printed.path) // a bad pattern matches nothing
		} else if printed.glob {
			names, _ = filepath.Glob(filepath.Join(pathglob.Quote(r.call.Workspace), printed.path))
		}
		for _, name := range names {
			r.loadFile(name)
		}
	}
}

func (r *readTracker) loadFile(name string) {
	resolved, err := workspace.Resolve(r.call.Workspace, name)
	if err != nil || filepath.IsAbs(resolved) || len(r.contents) >= maxSeenFiles {
		return
	}
	if content, err := workspace.ReadFile(r.call.Workspace, resolved, maxSeenBytes-r.bytes); err == nil {
		r.contents[resolved] = content
		r.bytes += int64(len(content))
	}
}

// seen returns the hashes of the files of which the model gets every line. The others
// were printed in part, on a branch that did not run, hidden by the sandbox, or clipped.
func (r *readTracker) seen(output string) (hashes map[string]string) {
	r.load(false)
	if len(r.contents) == 0 {
		return nil
	}
	output = text.Clip(r.call.Secrets.Mask(output), r.call.OutputLimit)
	hashes = map[string]string{}
	for path, content := range r.contents {
		var cleaner text.Cleaner
		if showsAll(output, r.call.Secrets.Mask(cleaner.Clean(content)+cleaner.Flush())) {
			hashes[path] = events.ContentHash(content)
		}
	}
	return hashes
}

// showsAll reports whether the output has a file's lines in order. Line numbers and
// other output may come between them.
func showsAll(output, content string) bool {
	for line := range strings.Lines(content) {
		var found bool
		if _, output, found = strings.Cut(output, strings.TrimSpace(line)); !found {
			return false
		}
	}
	return true
}

// viewers print their files, or parts of them, as they are. Each has the options that
// take a value.
var viewers = map[string][]string{
	"cat": nil, "head": {"-n", "-c"}, "tail": {"-n", "-c"}, "sed": {"-e"},
	"nl": {"-b", "-i", "-n", "-s", "-v", "-w"},
}

// printedFile is a file, or a pattern of files, that a command line prints unchanged.
type printedFile struct {
	path string // relative to the workspace, or absolute
	glob bool
	// early is set if nothing before it can have changed the file.
	early bool
}

// printScan follows the top level of a line.
type printScan struct {
	folder         string
	folderUnknown  bool
	mayHaveWritten bool
	found          []printedFile
}

// printedFiles returns the files that a line prints with cat, head, tail, nl or sed -n.
func printedFiles(command string, start workdir) []printedFile {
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
		s.folderUnknown = s.folderUnknown || len(words) != 2 || words[1] == "" || words[0] != "cd"
		if !s.folderUnknown {
			s.folder = s.locate(words[1])
		}
	case len(words) == 0 || !slices.Contains([]string{"echo", "printf", "ls", "pwd", "wc"}, words[0]) || len(statement.Redirs) > 0:
		s.mayHaveWritten = true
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
		if err != nil || s.folderUnknown || len(s.found) >= maxSeenFiles {
			return
		}
		if name, ok := shellsyntax.Literal(word); ok {
			glob := strings.ContainsAny(shellsyntax.Unquoted(word.Parts), "*?[")
			s.found = append(s.found, printedFile{path: s.locate(name), glob: glob, early: !s.mayHaveWritten})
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
		operands, views := viewerOperands(command)
		return append(files, operands...), views
	}
	return nil, false
}

func viewerOperands(call *syntax.CallExpr) (operands []*syntax.Word, views bool) {
	words := shellsyntax.Words(call)
	if len(words) == 0 {
		return nil, false
	}
	withValue, views := viewers[words[0]]
	for at := 1; at < len(words); at++ {
		if slices.Contains(withValue, words[at]) {
			at++
		} else if !strings.HasPrefix(words[at], "-") {
			operands = append(operands, call.Args[at])
		}
	}
	if words[0] == "sed" {
		inPlace := slices.ContainsFunc(words, func(word string) bool {
			return strings.HasPrefix(word, "-i") || strings.HasPrefix(word, "--in")
		})
		views = slices.Contains(words, "-n") && !inPlace
		if !slices.Contains(words, "-e") && len(operands) > 0 {
			operands = operands[1:] // the first is the script
		}
	}
	return operands, views
}
