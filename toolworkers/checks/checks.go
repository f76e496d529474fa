// Package checks declares the tools that run the project's checks, and finds what
// those checks are and what defines them.
package checks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/toolworkers/internal/outcome"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

const (
	family  = "check"
	timeout = 10 * time.Minute
)

type checkInput struct {
	Confidence *float64 `json:"confidence,omitempty" jsonschema:"your odds that it passes, 0 to 1"`
	protocol.CheckInput
}

type testInput struct {
	Path        string `json:"path,omitempty" jsonschema:"only the tests in this folder or file"`
	Filter      string `json:"filter,omitempty" jsonschema:"only the tests whose names match"`
	Unsandboxed bool   `json:"unsandboxed,omitempty" jsonschema:"only after the sandbox stopped it"`
}

type metadata struct {
	outcome.Facts
	Passed     bool     `json:"passed"`
	Confidence *float64 `json:"confidence,omitempty"`
	protocol.CheckChange
}

// Checker finds and runs checks.
type Checker struct {
	Runner     *process.Runner
	Configured string // the config's command, if it has one
	Home       string // the user's home folder, which never counts as a project
	// Copy makes a temporary copy of a folder, on behalf of a session.
	Copy func(ctx context.Context, folder, session string) (path string, remove func(), err error)
}

// Tools returns the family's tools.
func (c Checker) Tools() []*tool.Tool {
	return []*tool.Tool{
		tool.Define(tool.Definition[checkInput]{
			Name: protocol.ToolCheck, Family: family, Kind: tool.Command,
			Description: "Run the project's tests and linters.",
			Unlisted:    []string{"command", "original"},
			Refine:      refine.Range("confidence", 0, 1),
			Effects: func(call *tool.Call, in checkInput) (events.Effects, error) {
				command, err := c.commandFor(call, in.CheckInput)
				return events.Effects{Command: command, Unsandboxed: in.Unsandboxed}, err
			},
			Run: c.runCheck,
		}),
		tool.Define(tool.Definition[testInput]{
			Name: "test_runner", Family: family, Kind: tool.Command,
			Description: "Find the project's test framework and run all of its tests, or some.",
			Synonyms:    paths.Synonyms("path", "filter pattern name"),
			FromText:    paths.Input(func(path string) testInput { return testInput{Path: path} }),
			Subject:     func(in testInput) string { return in.Path + " " + in.Filter },
			Effects: func(call *tool.Call, in testInput) (events.Effects, error) {
				command, err := c.testCommand(call.Workspace, in)
				return events.Effects{Command: command, Unsandboxed: in.Unsandboxed}, err
			},
			Run: func(ctx context.Context, call *tool.Call, _ testInput) (tool.Result, error) {
				return c.run(ctx, call, "test_runner", call.Scope(), metadata{})
			},
		}),
	}
}

func (c Checker) commandFor(call *tool.Call, in protocol.CheckInput) (string, error) {
	switch {
	case in.Original && !call.RunsCheck:
		return "", errors.New(`only Kamaji runs a check as it was; leave out "original"`)
	case in.Original:
		return call.Check.Command, nil
	case !call.Check.Detected:
		in.Command = cmp.Or(in.Command, call.Check.Command)
	}
	if named := c.named(in); named != "" {
		return named, nil
	}
	return c.detectCheck(call.Workspace)
}

// named returns the command that the user or the caller chose, if either did.
func (c Checker) named(in protocol.CheckInput) string {
	return cmp.Or(strings.TrimSpace(in.Command), strings.TrimSpace(c.Configured))
}

func (c Checker) runCheck(ctx context.Context, call *tool.Call, in checkInput) (tool.Result, error) {
	if in.Original {
		return c.runOriginal(ctx, call)
	}
	facts := metadata{Confidence: in.Confidence}
	if call.RunsCheck { // before the run, which could put a file back
		facts.CheckChange = definitionChange(call)
	}
	return c.run(ctx, call, protocol.ToolCheck, call.Scope(), facts)
}

// run runs the approved command. Detecting it again could give another one.
func (c Checker) run(ctx context.Context, call *tool.Call, title string, scope process.Scope, facts metadata) (tool.Result, error) {
	command := call.Approved.Command
	heading := fmt.Sprintf("$ %s\n", command)
	fmt.Fprint(call.Stream, heading)
	// CI keeps test runners out of their watch modes.
	p, err := c.Runner.Start(process.Command{Script: command, Env: []string{"CI=true"}, Stdout: call.Stream, Scope: scope})
	if err != nil {
		return tool.Result{}, err
	}
	ended := outcome.Outcome{Command: command, Timeout: timeout, Sandboxed: call.Confinement.Sandbox}
	ended.Exit, err = p.Finish(ctx, timeout)
	if p.Running() {
		p.Stop() // a server that the tests left running would fail the next run
	}
	if err != nil {
		facts.Confidence = nil // an interrupted check says nothing about the prediction
	}
	ended.Output = call.Stream.Text()
	note := whyNotPassed(ended)
	facts.Facts = ended.Facts()
	facts.Passed = err == nil && !ended.Failed() && note == ""
	result := ended.Result(facts)
	result.Title = title + ": failed"
	result.Failed = !facts.Passed
	if facts.Passed {
		result.Title = title + ": passed"
		note = "[passed]"
	}
	result.Output = outcome.Append(result.Output, note)
	return result, err
}

// whyNotPassed says why a check that exited with 0 has not passed, if it has not.
func whyNotPassed(ended outcome.Outcome) string {
	if ended.Failed() {
		return ""
	}
	if len(ended.PipeFailures) > 0 {
		return "[Not passed: a command failed behind a pipe.]"
	}
	if runner := ranNoTests(ended.Output); runner != "" {
		return fmt.Sprintf("[Not passed: %s ran no tests.]", runner)
	}
	return ""
}

var errUnknown = errors.New(`found no Go, Cargo, npm, pytest, Maven, Gradle, Make or mise project with checks; ` +
	`run them with shell_execute, or set check = "COMMAND" in Kamaji's config.toml`)

// detectCheck returns a command that checks every kind of project that a workspace is in or holds.
func (c Checker) detectCheck(workspace string) (string, error) {
	return c.joinKinds(workspace, func(kind commands) (string, error) { return kind.check, nil })
}

// joinKinds joins one command for each kind of project found. A kind that has none is skipped.
func (c Checker) joinKinds(workspace string, command func(commands) (string, error)) (string, error) {
	root, kinds := c.root(workspace, workspace)
	var steps []string
	var problem error
	parts := root.parts(kinds)
	for _, part := range parts {
		// A module that other tools test must not fail for having no tests of Go's own.
		if part.kind == "go" && len(parts) > 1 && !c.project(part.folder).hasGoTests() {
			part.check, _, _ = strings.Cut(part.check, " && ")
			part.test = func(selection) (string, error) { return "", errors.New("the Go module has no tests") }
		}
		step, err := command(part.commands)
		problem = cmp.Or(problem, err)
		switch {
		case err != nil:
		case part.folder == root.folder:
			steps = append(steps, step)
		default:
			steps = append(steps, "("+inFolder(root.folder, part.folder, step)+")")
		}
	}
	if steps == nil {
		return "", cmp.Or(problem, errUnknown)
	}
	return inFolder(workspace, root.folder, strings.Join(steps, " && ")), nil
}

// inFolder returns a command that is run from one folder and works in another.
func inFolder(from, folder, command string) string {
	if from == folder {
		return command
	}
	return line("cd", relative(from, folder)) + " && " + command
}

// relative returns a path that starts with a dot, so that it is never taken for an option.
func relative(from, to string) string {
	path, _ := filepath.Rel(from, to) // both are absolute
	if filepath.IsLocal(path) {
		return "./" + path
	}
	return path
}

// selection is a part of a project's tests. The zero selection is all of them.
type selection struct {
	path   string // from the project's root, starting with "./"
	isFile bool
	filter string
}

// testCommand looks for a project from the path upward, so that each part of a
// repository is tested by its own tools.
func (c Checker) testCommand(workspace string, in testInput) (string, error) {
	if strings.HasPrefix(in.Filter, "-") || strings.ContainsRune(in.Filter, 0) {
		return "", fmt.Errorf("the filter %q is not a test's name; to pass options, use shell_execute", in.Filter)
	}
	target, isFile, err := locate(workspace, in.Path)
	if err != nil {
		return "", err
	}
	if target == workspace && in.Filter == "" {
		command, err := c.joinKinds(workspace, func(kind commands) (string, error) { return kind.test(selection{}) })
		if configured := strings.TrimSpace(c.Configured); errors.Is(err, errUnknown) && configured != "" {
			return configured, nil
		}
		return command, err
	}
	root, kinds := c.root(workspace, target)
	if kinds == nil {
		return "", errUnknown
	}
	wanted := selection{isFile: isFile, filter: in.Filter}
	if target != root.folder {
		wanted.path = relative(root.folder, target)
	}
	matching := slices.IndexFunc(kinds, func(kind commands) bool {
		return slices.Contains(strings.Fields(kind.extensions), filepath.Ext(target))
	})
	command, err := kinds[max(matching, 0)].test(wanted)
	return inFolder(workspace, root.folder, command), err
}

func locate(root, path string) (target string, isFile bool, err error) {
	if target, err = workspace.Locate(root, path); err != nil {
		return "", false, err
	}
	if filepath.IsAbs(target) {
		return "", false, fmt.Errorf("%s is outside the workspace; to run tests there, use shell_execute", path)
	}
	target = filepath.Join(root, target)
	info, err := os.Stat(target)
	if err != nil {
		return "", false, fmt.Errorf("%s: %w; path names a folder or a file, and filter a test", path, errors.Unwrap(err))
	}
	return target, !info.IsDir(), nil
}

// line quotes the words, and leaves out those that are empty.
func line(words ...string) string {
	return rule.Line(slices.DeleteFunc(words, func(word string) bool { return word == "" })...)
}

func option(name, value string) string {
	if value == "" {
		return ""
	}
	return name + "=" + value
}
