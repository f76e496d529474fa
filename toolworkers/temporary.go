package toolworkers

import (
	"context"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/process"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/workspace/sandbox"
)

// In dev, a file tool's /tmp is the one that commands have: a folder of the session's.
// Effects name its real place, and results name it as commands do.

// temporary asks the policy how a command would be confined, whichever persona is at work.
func (s *service) temporary(ctx context.Context, job protocol.Job) sandbox.Temporary {
	standing := job.Standing
	standing.ReadOnly, standing.PersonaDeny = false, nil
	trial := protocol.Case{Standing: standing, Tool: "shell_execute", Effects: events.Effects{Command: "true"}, Trial: true}
	verdict, err := protocol.Judge.Call(context.WithoutCancel(ctx), s.Bus, trial)
	if err != nil || s.Temporary == nil {
		return sandbox.Temporary{} // the system's, which is then judged as any other path
	}
	return s.Temporary(process.Scope{Workspace: standing.Workspace, Origin: standing.Origin, Session: job.Root, Confinement: verdict.Confinement})
}

func (s *service) temporaryFolder(job protocol.Job) string {
	return sandbox.TemporaryFolder(s.StateDir, job.Root)
}

// asCommandsSeeIt renames the session's temporary folder in a text.
func (s *service) asCommandsSeeIt(job protocol.Job, text string) string {
	if !strings.Contains(text, job.Root+"/tmp") || s.temporaryFolder(job) == "" {
		return text
	}
	return strings.ReplaceAll(text, s.temporaryFolder(job), "/tmp")
}
