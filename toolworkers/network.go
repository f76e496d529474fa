package toolworkers

import (
	"context"
	"errors"
	"fmt"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/sandbox/proxy"
)

// gate has the session decide each host that a call's commands want, since only it can
// put the decision in the ledger.
func (s *service) gate(job protocol.Job, started events.ToolStarted) proxy.Gate {
	return func(ctx context.Context, target proxy.Target) error {
		request := protocol.HostRequest{
			Call: job.Call.ID, Tool: started.Tool, Title: started.Title, Host: target.Host,
			Connection: protocol.Connection{Private: target.Private, Name: target.Name},
		}
		decided, err := protocol.ReachHost.CallAt(ctx, s.Bus, protocol.HostsAddress(job.Session), request)
		switch {
		case err != nil:
			return fmt.Errorf("%s was not reached, since the command's turn is over and nobody could decide", target.Host)
		case decided.Decision == events.Deny:
			return errors.New(target.Host + " was not reached: " + decided.Reason)
		}
		return nil
	}
}
