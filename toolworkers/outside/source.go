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

const (
	// A question that gets no answer for this long is asked again, and then given
	// longer each time, since a large message on a busy machine may only be slow.
	lostAfter = 4 * time.Second
	// maxSilence is counted in questions and not by the clock, so as to leave out
	// time that this process spent suspended.
	maxSilence = 25 * time.Second
	// lastBeats is how many beats a worker has to stop in, once it is asked to.
	lastBeats = 8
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
	for _, name := range boardIn(s.StateDir).names() {
		if found, err := s.load(name); err == nil {
			tools = append(tools, found)
		} else if !errors.Is(err, fs.ErrNotExist) {
			problems = append(problems, fmt.Sprintf("the worker's tool %s was skipped: %v", name, err))
		}
	}
	return tools, problems
}

func (s Source) load(name string) (*tool.Tool, error) {
	c, err := boardIn(s.StateDir).read(name)
	if err != nil {
		return nil, err
	}
	return c.tool(func(ctx context.Context, call *tool.Call, _ json.RawMessage) (tool.Result, error) {
		got := s.await(ctx, c, question{Session: call.Session, Workspace: call.Workspace, Call: call.Request.Call, Started: call.Request.Started})
		if got.Output == "" && !call.ForPerson {
			got.Output = "[no output]"
		}
		return tool.Result{Output: got.Output, Failed: got.Status != events.StatusOK, Unknown: got.Status == events.StatusUnknown}, nil
	})
}

// tool is the same at both ends, so both read an input alike.
func (c card) tool(run func(context.Context, *tool.Call, json.RawMessage) (tool.Result, error)) (*tool.Tool, error) {
	return tool.FromSchema(tool.Definition[json.RawMessage]{
		Name: protocol.WorkerPrefix + c.Name, Description: c.Description, Family: protocol.FamilyWorkers, Kind: tool.Command, Run: run,
		Effects: func(*tool.Call, json.RawMessage) (events.Effects, error) { return events.Effects{External: true}, nil },
	}, c.Schema)
}

// await asks until there is a result, or none can be expected.
func (s Source) await(ctx context.Context, c card, q question) answer {
	timeout := time.Duration(c.TimeoutMS) * time.Millisecond
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var silence time.Duration
	for left := lastBeats; left > 0; {
		asking, patience := limited, lostAfter+silence
		q.Cancel = limited.Err() != nil
		if q.Cancel {
			asking, patience = context.WithoutCancel(ctx), lostAfter
			left--
		}
		asked := time.Now()
		got, err := s.ask(asking, patience, c.Name, q)
		switch {
		case err == nil && got.Status == events.StatusError && q.Cancel && ctx.Err() == nil:
			got.Output = strings.TrimSpace(fmt.Sprintf("%s\n[Timed out after %s.]", got.Output, timeout))
			return got
		case err == nil && got.Status != "":
			return got
		case err == nil:
			silence, q.Taken, q.Call.Input = 0, true, nil
		case asking.Err() != nil: // the next question cancels
		case !boardIn(s.StateDir).alive(c.Name):
			return unknown("The worker ended during this call")
		case errors.Is(err, context.DeadlineExceeded) && q.Cancel:
			left = 0
		case errors.Is(err, context.DeadlineExceeded):
			silence += patience
		default: // it has not yet joined this host
			silence += beat
			time.Sleep(time.Until(asked.Add(beat)))
		}
		if silence >= maxSilence {
			return unknown("The worker does not answer")
		}
	}
	if ctx.Err() != nil {
		return unknown("The user interrupted the turn and the worker did not stop")
	}
	return unknown(fmt.Sprintf("The call timed out after %s and the worker did not stop", timeout))
}

func (s Source) ask(ctx context.Context, patience time.Duration, name string, q question) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return endpoint(name).Call(ctx, s.Bus, q)
}

func unknown(why string) answer {
	return answer{Status: events.StatusUnknown, Output: why + ", so the outcome is unknown: it may have taken effect, in part or whole. Check before you repeat it."}
}
