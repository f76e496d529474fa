package process

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/shellsyntax"
	"github.com/kamaji/kamaji/internal/text"
)

// A pipeline's status is that of its last command. To learn the others, each is put
// in a subshell whose exit trap writes the status to a pipe of ours:
//
//	make | tail   becomes   ( { _kamaji_watch 0 $? && :; } 2>/dev/null; ( make ) ) | tail
//
// They run in subshells anyway, and the new one exits as its command does. So $?,
// PIPESTATUS, set -e and line numbers stay as they were, which pipefail or a command
// after the pipeline would change. The redirections keep set -x quiet.
const (
	watchPrelude = `exec %[1]d>&3 3>&-; _kamaji_watch() { trap "{ echo $1 \$? >&%[1]d || :; } 2>/dev/null" EXIT; return "$2"; }; `
	beforeStage  = ` ( { _kamaji_watch %d $? && :; } 2>/dev/null; ( `
	afterStage   = ` ) ) `

	maxPipeFailures = 8
	maxStageLength  = 200 // of a command as a failure names it
	maxReportLength = 32
)

// unwatched commands have no failure that matters, or would report on the added subshell.
var unwatched = strings.Fields("echo printf yes true : jobs trap set")

// stage is a command whose output is piped into another.
type stage struct {
	start, end int // offsets in the script
	command    string
	notFound   int // the exit code that only means "no match"
}

// pipelines is a script rewritten so that its stages report their exit codes. It collects those reports.
type pipelines struct {
	prelude, script string
	stages          []stage

	mu       sync.Mutex
	partial  []byte
	failures []events.PipeFailure
}

// watchPipelines returns nil if a script has no stage to watch.
func watchPipelines(script string, statements []*syntax.Stmt, s shell) *pipelines {
	stages := findStages(script, statements)
	descriptor, free := freeDescriptor(script, s)
	if len(stages) == 0 || !free || trapsCommands(script) {
		return nil
	}
	type insertion struct {
		at   int
		text string
	}
	var insertions []insertion
	for i, stage := range stages {
		insertions = append(insertions, insertion{stage.start, fmt.Sprintf(beforeStage, i)}, insertion{stage.end, afterStage})
	}
	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.at, b.at) })
	var rewritten strings.Builder
	from := 0
	for _, next := range insertions {
		rewritten.WriteString(script[from:next.at] + next.text)
		from = next.at
	}
	rewritten.WriteString(script[from:])
	return &pipelines{prelude: fmt.Sprintf(watchPrelude, descriptor), script: rewritten.String(), stages: stages}
}

// trapsCommands reports whether a script may set a trap that the added commands would fire.
func trapsCommands(script string) bool {
	has := func(word string) bool { return strings.Contains(script, word) }
	return has("trap ") && slices.ContainsFunc([]string{" ERR", " DEBUG", " RETURN"}, has)
}

// freeDescriptor picks one that the script does not open. Only bash has more than ten.
func freeDescriptor(script string, s shell) (int, bool) {
	highest := 9
	if s.name == "bash" {
		highest = 87
	}
	for descriptor := highest; descriptor > highest-5; descriptor-- {
		if name := strconv.Itoa(descriptor); !strings.Contains(script, name+">") && !strings.Contains(script, name+"<") {
			return descriptor, true
		}
	}
	return 0, false
}

func findStages(script string, statements []*syntax.Stmt) (stages []stage) {
	shellsyntax.Walk(statements, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Stmt:
			// A signal for the job would reach the added subshell, and not its command.
			return !node.Background || !strings.Contains(script, "kill")
		case *syntax.CmdSubst:
			return !node.Backquotes // in which the added text would need escapes
		case *syntax.Redirect:
			return node.Hdoc == nil
		case *syntax.BinaryCmd:
			if found, ok := stageBefore(script, node); ok {
				stages = append(stages, found)
			}
		}
		return true
	})
	return stages
}

// stageBefore returns the command on the left of a pipe, if it is one to watch.
func stageBefore(script string, pipe *syntax.BinaryCmd) (stage, bool) {
	left := pipe.X
	if inner, ok := left.Cmd.(*syntax.BinaryCmd); ok {
		left = inner.Y
	}
	if !shellsyntax.IsPipe(pipe) || left.Cmd == nil {
		return stage{}, false
	}
	start, end := int(left.Cmd.Pos().Offset()), int(pipe.OpPos.Offset())
	if len(left.Redirs) > 0 {
		start = min(start, int(left.Redirs[0].Pos().Offset()))
	}
	if start >= end || end >= len(script) || script[end] != '|' {
		return stage{}, false
	}
	source, words := script[start:end], shellsyntax.Words(left.Cmd)
	if len(words) > 0 && slices.Contains(unwatched, words[0]) || readsLastCommand(left) {
		return stage{}, false
	}
	command := text.OneLine(strings.ReplaceAll(text.Head(source, 8*maxStageLength), "\\\n", ""), maxStageLength)
	return stage{start: start, end: end, command: command, notFound: shellsyntax.NotFoundCode(left)}, true
}

// readsLastCommand reports whether a stage uses a variable that the added commands
// would set before it could.
func readsLastCommand(statement *syntax.Stmt) (reads bool) {
	syntax.Walk(statement, func(node syntax.Node) bool {
		parameter, ok := node.(*syntax.ParamExp)
		reads = reads || ok && parameter.Param != nil && (parameter.Param.Value == "_" || parameter.Param.Value == "PIPESTATUS")
		return !reads
	})
	return reads
}

// Write receives reports, each a line with a stage's number and its exit code.
func (p *pipelines) Write(piece []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	lines := bytes.Split(append(p.partial, piece...), []byte("\n"))
	for _, line := range lines[:len(lines)-1] {
		var at, code int
		if _, err := fmt.Sscan(string(line), &at, &code); err == nil && at >= 0 && at < len(p.stages) {
			p.record(p.stages[at], code)
		}
	}
	last := lines[len(lines)-1]
	p.partial = bytes.Clone(last[:min(len(last), maxReportLength)])
	return len(piece), nil
}

func (p *pipelines) record(s stage, code int) {
	const brokenPipe = 128 + int(syscall.SIGPIPE) // as under | head
	failure := events.PipeFailure{Command: s.command, ExitCode: code}
	if code != 0 && code != brokenPipe && code != s.notFound && len(p.failures) < maxPipeFailures && !slices.Contains(p.failures, failure) {
		p.failures = append(p.failures, failure)
	}
}

func (p *pipelines) failed() []events.PipeFailure {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.failures)
}
