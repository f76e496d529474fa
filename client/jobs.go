package client

import (
	"context"
	"errors"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
)

// Job is a command of an agent's that went on after its call.
type Job = protocol.BackgroundJob

// Jobs lists the background jobs of a top-level session and its children, oldest first, in any process on this machine.
func (c *Client) Jobs(ctx context.Context, root string) ([]Job, error) {
	return c.StopJob(ctx, root, "")
}

// StopJob stops a job and all that it started, and lists the jobs as they are then.
func (c *Client) StopJob(ctx context.Context, root, job string) ([]Job, error) {
	if c.Config.Remote {
		return nil, Invalid("a remote session's jobs run beside its worker; ask the agent to list or stop them")
	}
	jobs, err := protocol.Jobs.CallAt(ctx, c.bus, protocol.JobsAddress(root), protocol.JobsRequest{Root: root, Stop: job})
	if errors.Is(err, bus.ErrGone) {
		return nil, nil
	}
	return jobs, err
}
