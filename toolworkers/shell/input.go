package shell

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/shellsyntax"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/toolworkers/internal/patchtext"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace/secrets"
)

// maxSeconds bounds a timeout and a wait.
const maxSeconds = 7200

type input struct {
	Command     string  `json:"command"`
	Workdir     string  `json:"workdir,omitempty"`
	Timeout     float64 `json:"timeout,omitempty" jsonschema:"seconds"`
	Background  bool    `json:"background,omitempty" jsonschema:"run as a job"`
	Unsandboxed bool    `json:"unsandboxed,omitempty" jsonschema:"only after the sandbox stopped it"`
}

// synonyms are the arguments of other agents' shell tools. A name for the command must
// also be one that workflow templates quote values for.
var synonyms = map[string]string{
	"cmd": "command",
	"cwd": "workdir", "directory": "workdir", "dir_path": "workdir",
	"dir": "workdir", "working_directory": "workdir", "working_dir": "workdir",
	"timeout_seconds": "timeout", "timeout_sec": "timeout", "timeout_secs": "timeout", "timeout_ms": "timeout_ms",
	"run_in_background": "background", "is_background": "background",
	"dangerously_disable_sandbox": "unsandboxed", "with_escalated_permissions": "unsandboxed", "sandbox_permissions": "sandbox_permissions",
	"description": "", "explanation": "", "justification": "", "requires_approval": "", "security_risk": "", "prefix_rule": "",
	"yield_time_ms": "", "max_output_tokens": "", "login": "", "tty": "",
}

// adapt converts the arguments that have another form in other agents' shell tools.
func adapt(given tool.Arguments) error {
	var words []string
	if given.Has("command") && json.Unmarshal(given["command"], &words) == nil {
		given.Set("command", commandLine(words))
	}
	if given.Has("sandbox_permissions") {
		given.SetDefault("unsandboxed", given.Text("sandbox_permissions") == "require_escalated")
		delete(given, "sandbox_permissions")
	}
	if shell := given.Text("shell"); shell == "" || shellsyntax.IsShell(shell) {
		delete(given, "shell")
	}
	return adaptSeconds(given, "timeout", "timeout_ms")
}

// commandLine returns the command line that a list stands for.
func commandLine(words []string) string {
	switch {
	case len(words) == 1:
		return words[0]
	case len(words) == 3 && slices.Contains([]string{"bash", "sh"}, path.Base(words[0])) && (words[1] == "-c" || words[1] == "-lc"):
		return words[2]
	}
	if len(words) > 0 && strings.Contains(words[0], "=") && rule.Quote(words[0]) == words[0] {
		return "'" + words[0] + "' " + rule.Line(words[1:]...) // unquoted, it would be an assignment
	}
	return rule.Line(words...)
}

// adaptSeconds converts milliseconds to seconds. A value is in milliseconds if it comes
// under millisecondsName, or is a multiple of 1000 that is too large to be seconds.
func adaptSeconds(given tool.Arguments, name, millisecondsName string) error {
	inMilliseconds := given.Rename(millisecondsName, name)
	var number json.Number
	if json.Unmarshal(given[name], &number) != nil {
		return nil // the schema's check says what is wrong
	}
	value, _ := number.Float64()
	switch {
	case inMilliseconds, value > maxSeconds && math.Mod(value, 1000) == 0:
		given.Set(name, min(value/1000, maxSeconds))
	case value > maxSeconds:
		return fmt.Errorf("%s is in seconds, and at most %d", name, maxSeconds)
	}
	return nil
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }

// asMilliseconds returns the time that a model may have meant by a number of seconds,
// or 0. Long times in seconds tend to be whole minutes, such as 1800 or 3600.
func asMilliseconds(call *tool.Call, n float64) time.Duration {
	if call.Scripted || n < 1000 || math.Mod(n, 500) != 0 {
		return 0
	}
	return seconds(n / 1000)
}

func effects(call *tool.Call, in input) (events.Effects, error) {
	switch {
	case strings.TrimSpace(in.Command) == "":
		return events.Effects{}, errors.New("the command is empty")
	case strings.Contains(in.Command, "\x00"):
		return events.Effects{}, process.ErrNUL
	case call.Secrets.HasMask(in.Command):
		return events.Effects{}, fmt.Errorf("not run: the command holds %s...], which only stands in for a secret, "+
			"and would take its place in whatever is written. Leave that part as it is", secrets.MaskPrefix)
	}
	if editor := openedEditor(in.Command); editor != "" {
		return events.Effects{},
			fmt.Errorf("not run: %s would wait for a person, and commands get no terminal; edit with replace_in_file or file_write", editor)
	}
	if name := patchtext.UsedAsProgram(in.Command); name != "" {
		if _, err := exec.LookPath(name); err != nil {
			return events.Effects{}, fmt.Errorf(`not run: %s is a tool, not a program. `+
				`Send {"input":"*** Begin Patch\n...\n*** End Patch"} to the apply_patch tool, and other commands in a call of their own`,
				name)
		}
	}
	folder, err := resolveWorkdir(call, in.Workdir)
	return events.Effects{Command: folder.forJudging(in.Command), Unsandboxed: in.Unsandboxed}, err
}

// editors wait for keystrokes even with no terminal and no input.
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
			if len(node.Args) > 0 && slices.Contains(editors, path.Base(node.Args[0].Lit())) &&
				!slices.ContainsFunc(node.Args[1:], isOption) {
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
