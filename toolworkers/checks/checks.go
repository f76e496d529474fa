// Package checks declares the tools that run the project's checks, and finds what
// those checks are and what defines them.
package checks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/internal/outcome"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/toolworkers/tool"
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
	Home       string // the user's, which is never taken for a project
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
			Refine: func(schema *jsonschema.Schema) {
				schema.Properties["confidence"].Minimum, schema.Properties["confidence"].Maximum = new(0.0), new(1.0)
			},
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
			FromText: func(text string) (testInput, error) {
				path, err := paths.FromText(text)
				return testInput{Path: path}, err
			},
			Subject: func(in testInput) string { return in.Path + " " + in.Filter },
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
	case in.Original && !call.Judging:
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
	if call.Judging { // before the run, which could put a file back
		facts.CheckChange = changeOf(call)
	}
	return c.run(ctx, call, protocol.ToolCheck, call.Scope(), facts)
}

// run runs what was approved, and not what a second look at the files would give.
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
		p.Stop() // a server that the tests forgot would fail the next run
	}
	if err != nil {
		facts.Confidence = nil // an interrupted check bears out no forecast
	}
	ended.Output = call.Stream.Text()
	objection := objectionTo(ended)
	facts.Facts, facts.Passed = ended.Facts(), err == nil && !ended.Failed() && objection == ""
	result := ended.Result(facts)
	if facts.Passed {
		result.Title, result.Output = title+": passed", outcome.Append(result.Output, "[passed]")
	} else {
		result.Title, result.Output, result.Failed = title+": failed", outcome.Append(result.Output, objection), true
	}
	return result, err
}

// objectionTo says why a check that exited with 0 has not passed, if it has not.
func objectionTo(ended outcome.Outcome) string {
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
