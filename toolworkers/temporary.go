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

// temporary asks the policy how a command would be confined, ignoring the persona's limits.
func (s *service) temporary(ctx context.Context, job protocol.Job) sandbox.Temporary {
	standing := job.Standing
	standing.ReadOnly = false
	standing.PersonaDeny = nil
	trial := protocol.Case{Standing: standing, Tool: "shell_execute", Effects: events.Effects{Command: "true"}, Trial: true}
	verdict, err := protocol.Judge.Call(context.WithoutCancel(ctx), s.Bus, trial)
	if err != nil || s.Temporary == nil {
		return sandbox.Temporary{} // the system's, which is then judged as any other path
	}
	scope := process.Scope{Workspace: standing.Workspace, Origin: standing.Origin, Session: job.Root, Confinement: verdict.Confinement}
	return s.Temporary(scope)
}

// withSandboxTmp replaces the path of the session's temporary folder with /tmp.
func (s *service) withSandboxTmp(job protocol.Job, text string) string {
	if !strings.Contains(text, job.Root+"/tmp") { // finding the folder reads the disk
		return text
	}
	if folder := sandbox.TemporaryFolder(s.StateDir, job.Root); folder != "" {
		return strings.ReplaceAll(text, folder, "/tmp")
	}
	return text
}
