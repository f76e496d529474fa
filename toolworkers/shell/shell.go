// Package shell declares the tools that run commands.
package shell

import (
	"context"
	"fmt"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/toolworkers/internal/outcome"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	family = "shell"
	// firstLook is how long a job is watched, so that one that fails at once
	// costs the agent no further step.
	firstLook = 500 * time.Millisecond
)

type metadata struct {
	outcome.Facts
	Workdir workdir `json:"workdir,omitempty"`
	Job     string  `json:"job,omitempty"`
	Running bool    `json:"running,omitempty"`
}

type shell struct {
	runner *process.Runner
	jobs   jobs
}

// Tools returns the family's tools.
func Tools(runner *process.Runner) []*tool.Tool {
	s := &shell{runner: runner}
	return []*tool.Tool{s.executeTool(), s.jobTool()}
}

func (s *shell) executeTool() *tool.Tool {
	return tool.Define(tool.Definition[input]{
		Name: "shell_execute", Aliases: []string{"bash"}, Family: family, Kind: tool.Command,
		Description: "Run a command in a new shell, with no terminal or input. Prefer the file tools to read, search and edit.",
		Refine:      func(schema *jsonschema.Schema) { schema.Properties["timeout"].Minimum = new(0.0) },
		Synonyms:    synonyms,
		Adapt:       adapt,
		FromText:    func(text string) (input, error) { return input{Command: text}, nil },
		Subject:     subject,
		Effects:     effects,
		Run:         s.execute,
	})
}

func subject(in input) string {
	if in.Workdir == "" || in.Workdir == "." {
		return in.Command
	}
	return in.Command + " (in " + in.Workdir + ")"
}

func (s *shell) execute(ctx context.Context, call *tool.Call, in input) (tool.Result, error) {
	folder, err := resolveWorkdir(call, in.Workdir)
	if err == nil {
		err = folder.check(call)
	}
	if err != nil {
		return tool.Result{}, err
	}
	j, timeout := newJob(call, in.Command, folder), time.Duration(0)
	if in.Timeout > 0 {
		timeout = max(seconds(in.Timeout), time.Millisecond)
	}
	if in.Background {
		return s.background(ctx, call, j, timeout)
	}
	return s.foreground(ctx, call, j, timeout)
}

func (s *shell) background(ctx context.Context, call *tool.Call, j *job, timeout time.Duration) (tool.Result, error) {
	if s.jobs.running(call.Root) >= maxRunning {
		return tool.Result{}, fmt.Errorf("%d jobs are running already; %s lists them and stops one", maxRunning, jobName)
	}
	if err := j.start(s.runner, call, &j.output); err != nil {
		return tool.Result{}, err
	}
	j.limit(timeout)
	j.watch(ctx, call, firstLook, "")
	if ctx.Err() != nil {
		j.process.Stop() // the agent will not hear of it
	}
	j.process.Background()
	result := j.report(call, j.process.SetAside())
	if result.Job.Running {
		s.keep(call, j)
		result.Output = outcome.Append(result.Output, "["+j.usage()+"]")
	}
	return result, ctx.Err()
}

// keep lists a job for shell_job to find.
func (s *shell) keep(call *tool.Call, j *job) {
	s.jobs.add(j)
	j.stopWith(call.Workspace)
}
