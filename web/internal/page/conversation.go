package page

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	g "maragu.dev/gomponents"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

type entry struct {
	*display.Entry
	Signer string // set on the first of a run of the agent's entries
	Shown  call
}

type call struct {
	Name, Subject  string
	State, Remark  string
	Command, Input string
	Output         string
	Diff           *diff
	Open           bool
}

func (r *Renderer) conversation(at Place, s *Session) []Part {
	agent := s.Tree.Find(at.Session)
	drafts := agent.Drafts
	if !s.Live() {
		drafts = nil // its process died in the middle of them
	}
	nth := func(i int) *display.Entry {
		if i < len(agent.Entries) {
			return agent.Entries[i]
		}
		return drafts[i-len(agent.Entries)]
	}
	parts := r.paged(at, len(agent.Entries)+len(drafts), func(i int) Part {
		e, key := entry{Entry: nth(i)}, fmt.Sprint(agent.ID, " ", i)
		render := func() g.Node {
			if e.ByAgent() && (i == 0 || !nth(i-1).ByAgent()) {
				e.Signer = cmp.Or(e.Agent, agent.Name)
			}
			if e.Call != nil {
				e.Shown = r.call(e.Call, s.Live())
			}
			return e.markup()
		}
		if e.Final() {
			return r.keep(key, render)
		}
		return part(key, render())
	})
	return orElse(parts, "Nothing was said in this session. The timeline has its events.")
}

func (r *Renderer) call(c *display.Call, live bool) call {
	shown := call{Command: c.Plan.Effects.Command, Output: c.Output()}
	shown.Name, shown.Subject, _ = strings.Cut(c.Title(), " ")
	shown.State, shown.Remark = stateOf(c, live)
	if c.Result != nil {
		shown.Output, shown.Diff = r.output(c.Result.Output), diffOf(patch.Parse(c.Result.Diff).Untitled(), r.whole)
	}
	if shown.Diff != nil || c.Steps != nil {
		shown.Output = ""
	} else if shown.Command == "" {
		shown.Input = r.output(cmp.Or(c.Malformed, indented(c.Input)))
	}
	shown.Open = shown.Diff != nil || shown.Output != "" && (c.Result == nil || c.Failed() || c.Direct || c.Plan.Tool == protocol.ToolQuestion)
	return shown
}

func stateOf(c *display.Call, live bool) (state, remark string) {
	switch result := c.Result; {
	case result == nil && !live:
		return "queued", "unfinished"
	case result == nil && c.Asking:
		return "waiting", "needs approval"
	case result == nil && c.Started.IsZero():
		return "queued", "queued"
	case result == nil && c.Child != nil:
		return "running", c.Child.Doing()
	case result == nil:
		return "running", "running"
	case result.Status == events.StatusDenied:
		return "denied", "denied"
	case result.Status == events.StatusUnknown:
		return "waiting", "outcome unknown"
	case result.ExitCode != nil && *result.ExitCode != 0:
		return "failed", fmt.Sprint("exit ", *result.ExitCode)
	case c.Failed():
		return "failed", "failed"
	}
	if c.Steps != nil {
		left := slices.DeleteFunc(slices.Clone(c.Steps), func(step events.PlanStep) bool { return step.State == events.StepDone })
		return "done", fmt.Sprintf("%d of %d done", len(c.Steps)-len(left), len(c.Steps))
	}
	if took := time.Duration(c.Result.DurationMS) * time.Millisecond; took >= time.Second {
		return "done", took.Truncate(time.Second).String()
	}
	if lines := strings.Count(strings.TrimSpace(c.Result.Output), "\n") + 1; lines > 1 && c.Result.Diff == "" && c.Child == nil {
		return "done", console.Count(lines, "line")
	}
	return "done", ""
}

func indented(data json.RawMessage) string {
	var out bytes.Buffer
	if json.Indent(&out, data, "", "  ") != nil {
		return string(data)
	}
	return out.String()
}
