package outside

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/tool"
)

// Source supplies the tools of the workers that are running.
type Source struct {
	Bus      *bus.Bus
	StateDir string
}

// Find implements [tool.Source].
func (s Source) Find(name string) *tool.Tool {
	if name, ours := strings.CutPrefix(name, protocol.WorkerPrefix); ours {
		found, _ := s.load(name)
		return found
	}
	return nil
}

// Tools implements [tool.Source].
func (s Source) Tools() []*tool.Tool {
	tools, _ := s.all()
	return tools
}

// Discover implements [tool.Source].
func (s Source) Discover(context.Context, func(string) bool) []string { return s.Problems() }

// Problems names the tools that are skipped, and why.
func (s Source) Problems() []string {
	_, problems := s.all()
	return problems
}

func (s Source) all() (tools []*tool.Tool, problems []string) {
	for _, name := range registryIn(s.StateDir).names() {
		if found, err := s.load(name); err == nil {
			tools = append(tools, found)
		} else if !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, fmt.Sprintf("the worker's tool %s was skipped: %v", name, err))
		}
	}
	return tools, problems
}

func (s Source) load(name string) (*tool.Tool, error) {
	m, err := registryIn(s.StateDir).read(name)
	if err != nil {
		return nil, err
	}
	return m.tool(func(ctx context.Context, call *tool.Call, _ json.RawMessage) (tool.Result, error) {
		got := s.call(ctx, m, request{
			Session: call.Session, Workspace: call.Workspace, Call: call.Request.Call, Started: call.Request.Started,
		})
		if got.Output == "" && !call.ForPerson {
			got.Output = "[no output]"
		}
		return tool.Result{Output: got.Output, Failed: got.Status != events.StatusOK, Unknown: got.Status == events.StatusUnknown}, nil
	})
}

func (s Source) call(ctx context.Context, m manifest, asked request) reply {
	if ctx.Err() != nil {
		return notRun(ctx.Err())
	}
	timeout := time.Duration(m.TimeoutMS) * time.Millisecond
	// The cause is dropped so that bus.ErrAbandoned stops the tool too: nobody could collect its result later.
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()
	endpoint := runTool
	endpoint.Alive = func() bool { return registryIn(s.StateDir).alive(m.Name) }

	got, err := endpoint.CallAt(limited, s.Bus, addressOf(s.Bus, m.Name), asked)
	timedOut := errors.Is(limited.Err(), context.DeadlineExceeded)
	switch {
	case got.Status == events.StatusError && timedOut:
		got.Output = strings.TrimSpace(fmt.Sprintf("%s\n[Timed out after %s.]", got.Output, timeout))
		return got
	case got.Status != "":
		return got
	case !endpoint.Alive():
		return unknown("The worker ended during this call")
	case timedOut:
		return unknown(fmt.Sprintf("The call timed out after %s and the worker did not stop", timeout))
	case ctx.Err() != nil:
		return unknown("The user interrupted the turn and the worker did not stop")
	case err != nil && !errors.Is(err, bus.ErrGone):
		return unknown(fmt.Sprintf("The call to the worker failed (%v)", err))
	}
	return unknown("The worker does not answer")
}
