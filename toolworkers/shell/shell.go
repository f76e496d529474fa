// Package shell declares the tools that run commands.
package shell

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/toolworkers/internal/outcome"
	"github.com/kamaji/kamaji/toolworkers/internal/refine"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

const (
	family = "shell"
	// startupWatch is how long a job is watched, so that one that fails at once
	// costs the agent no further step.
	startupWatch = 500 * time.Millisecond
)

type metadata struct {
	outcome.Facts
	Workdir workdir `json:"workdir,omitempty"`
	Job     string  `json:"job,omitempty"`
	Running bool    `json:"running,omitempty"`
}

// Shell runs commands, and keeps those that go on as jobs.
type Shell struct {
	runner *process.Runner
	onJob  func(root string)
	jobs   jobs
}

// New returns a shell that calls onJob with the top-level session of each new job.
func New(runner *process.Runner, onJob func(root string)) *Shell {
	return &Shell{runner: runner, onJob: onJob}
}

// Tools returns the family's tools.
func (s *Shell) Tools() []*tool.Tool { return []*tool.Tool{s.executeTool(), s.jobTool()} }

func (s *Shell) executeTool() *tool.Tool {
	return tool.Define(tool.Definition[input]{
		Name: "shell_execute", Aliases: []string{"bash"}, Family: family, Kind: tool.Command,
		Description: "Run a command in a new shell, with no terminal or input. Prefer the file tools to read, search and edit.",
		Refine:      refine.Min(0, "timeout"),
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

func (s *Shell) execute(ctx context.Context, call *tool.Call, in input) (tool.Result, error) {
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

func (s *Shell) background(ctx context.Context, call *tool.Call, j *job, timeout time.Duration) (tool.Result, error) {
	if s.jobs.running(call.Root) >= maxRunning {
		return tool.Result{}, fmt.Errorf("%d jobs are running already; %s lists them and stops one", maxRunning, jobName)
	}
	if err := j.start(s.runner, call, &j.output); err != nil {
		return tool.Result{}, err
	}
	j.limit(timeout)
	j.watch(ctx, call, startupWatch, "")
	if ctx.Err() != nil {
		j.process.Stop() // the agent will never get its id
	}
	j.process.Background()
	result := j.report(call, j.process.Quarantine())
	if result.Job.Running {
		s.register(call, j)
		result.Output = outcome.Append(result.Output, "["+j.usage()+"]")
	}
	return result, ctx.Err()
}

// register makes a job visible to shell_job.
func (s *Shell) register(call *tool.Call, j *job) {
	s.jobs.add(j)
	s.onJob(j.root)
	j.stopWhenRemoved(call.Workspace)
}

// foregroundLimit is how long a model's command with no timeout runs before it becomes a job.
var foregroundLimit = 120 * time.Second

type switchWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (r *switchWriter) Write(piece []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.to.Write(piece)
}

func (r *switchWriter) redirect(to io.Writer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.to = to
}

func (s *Shell) foreground(ctx context.Context, call *tool.Call, j *job, timeout time.Duration) (tool.Result, error) {
	output := &switchWriter{to: call.Stream}
	read := trackReads(call, j.command, j.folder)
	if err := j.start(s.runner, call, output); err != nil {
		return tool.Result{}, err
	}
	if limit := foregroundWait(call, timeout); limit > 0 {
		select {
		case <-j.process.Done():
		case <-ctx.Done():
		case <-time.After(limit):
			output.redirect(&j.output)
			j.limit(timeout)
			return s.moveToBackground(call, j, limit), nil
		}
	}
	exit, err := j.process.Finish(ctx, timeout)
	ended := outcome.Outcome{Exit: exit, Command: j.command, Output: call.Stream.Text(), Timeout: timeout, Sandboxed: j.sandboxed}
	facts := metadata{Facts: ended.Facts(), Workdir: j.folder}
	var note string
	switch {
	case ended.TimedOut:
		note = `[Give it a larger "timeout" or none, or "background": true if it does not end by itself.]`
	case j.process.Running():
		s.register(call, j)
		facts.Job, facts.Running = j.id, true
		note = j.leftRunning()
	case !ended.Failed():
		note = carryOverNote(j.command, !call.Scripted)
	}
	result := ended.Result(facts)
	result.Job.ID, result.Job.Running = facts.Job, facts.Running
	result.Output = outcome.Append(result.Output, note)
	result.Seen = read.seen(ended.Output)
	if result.Output == "" && !call.ForPerson {
		result.Output = "[no output]"
	}
	return result, err
}

// foregroundWait returns how long a command runs before it becomes a job, or 0
// to wait until it ends. A timeout that may be milliseconds is read both ways: the
// call returns after the shorter time, and the command is stopped after the longer.
func foregroundWait(call *tool.Call, timeout time.Duration) time.Duration {
	if timeout == 0 && !call.Scripted {
		return foregroundLimit
	}
	return asMilliseconds(call, timeout.Seconds())
}

// moveToBackground turns a slow command into a job. Killing it could leave its
// work half done.
func (s *Shell) moveToBackground(call *tool.Call, j *job, waited time.Duration) tool.Result {
	j.mustFinish.Store(true)
	s.register(call, j)
	result := j.report(call, j.process.Quarantine())
	if result.Job.Running {
		result.Output = outcome.Append(result.Output, fmt.Sprintf(
			"[It has not ended after %g s, and was not stopped; do not run it again. Your turn does not end before it does. %s]",
			waited.Seconds(), j.usage()))
		if j.timeout > 0 {
			result.Output = outcome.Append(result.Output,
				fmt.Sprintf(`["timeout" is in seconds, so it is stopped only after %g s.]`, j.timeout.Seconds()))
		}
	}
	return result
}
