package shell

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/kamaji/kamaji/toolworkers/internal/outcome"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// foregroundLimit is how long a model's command with no timeout holds its call.
var foregroundLimit = 120 * time.Second

// relay is a writer whose destination can be changed.
type relay struct {
	mu sync.Mutex
	to io.Writer
}

func (r *relay) Write(piece []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.to.Write(piece)
}

func (r *relay) redirect(to io.Writer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.to = to
}

func (s *shell) foreground(ctx context.Context, call *tool.Call, j *job, timeout time.Duration) (tool.Result, error) {
	output, read := &relay{to: call.Stream}, beginReading(call, j.command, j.folder)
	if err := j.start(s.runner, call, output); err != nil {
		return tool.Result{}, err
	}
	if patience := patienceFor(call, timeout); patience > 0 {
		select {
		case <-j.process.Done():
		case <-ctx.Done():
		case <-time.After(patience):
			output.redirect(&j.output)
			j.limit(timeout)
			return s.keepRunning(call, j, patience), nil
		}
	}
	exit, err := j.process.Finish(ctx, timeout)
	ended := outcome.Outcome{Exit: exit, Command: j.command, Output: call.Stream.Text(), Timeout: timeout, Sandboxed: j.sandboxed}
	facts, note := metadata{Facts: ended.Facts(), Workdir: j.folder}, ""
	switch {
	case ended.TimedOut:
		note = `[Give it a larger "timeout" or none, or "background": true if it does not end by itself.]`
	case j.process.Running():
		s.keep(call, j)
		facts.Job, facts.Running, note = j.id, true, j.leftRunning()
	case !ended.Failed():
		note = carryOverNote(j.command, !call.Scripted)
	}
	result := ended.Result(facts)
	result.Job.ID, result.Job.Running = facts.Job, facts.Running
	result.Output, result.Seen = outcome.Append(result.Output, note), read.seen(ended.Output)
	if result.Output == "" && !call.ForPerson {
		result.Output = "[no output]"
	}
	return result, err
}

// patienceFor returns how long a command holds its call before it becomes a job, or 0
// for as long as it runs. A timeout that may be milliseconds is read both ways: the
// call returns after the shorter time, and the command is stopped after the longer.
func patienceFor(call *tool.Call, timeout time.Duration) time.Duration {
	if timeout == 0 && !call.Scripted {
		return foregroundLimit
	}
	return asMilliseconds(call, timeout.Seconds())
}

// keepRunning makes a job of a command that takes long. Killed, it could leave its
// work half done.
func (s *shell) keepRunning(call *tool.Call, j *job, waited time.Duration) tool.Result {
	j.mustFinish.Store(true)
	s.keep(call, j)
	result := j.report(call, j.process.SetAside())
	if result.Job.Running {
		result.Output = outcome.Append(result.Output, fmt.Sprintf(
			"[It has not ended after %g s, and was not stopped; do not run it again. Your turn does not end before it does. %s]", waited.Seconds(), j.usage()))
		if j.timeout > 0 {
			result.Output = outcome.Append(result.Output, fmt.Sprintf(`["timeout" is in seconds, so it is stopped only after %g s.]`, j.timeout.Seconds()))
		}
	}
	return result
}
