package shell

import (
	"context"

	"github.com/kamaji/kamaji/internal/protocol"
)

// ListJobs answers [protocol.Jobs]. It leaves each job's unread output for the agent.
func (s *Shell) ListJobs(_ context.Context, request protocol.JobsRequest) (all []protocol.BackgroundJob, _ error) {
	for _, j := range s.jobs.of(request.Root) {
		if j.id == request.Stop && j.process.Running() {
			j.stopped.Store(true)
			j.process.Stop()
		}
		row := protocol.BackgroundJob{
			ID: j.id, Session: j.session, Command: j.output.secrets.Mask(j.command), Started: j.started,
			Running: j.process.Running(), Stopped: j.stopped.Load(), Output: j.output.recent(),
		}
		if !row.Running {
			row.ExitCode = j.process.Wait().Code
		}
		all = append(all, row)
	}
	return all, nil
}
