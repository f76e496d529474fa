package page

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/client"

	g "maragu.dev/gomponents"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/events"
)

type entry struct {
	*display.Entry
	Heading string // set on the first of a run of the agent's entries
	Shown   call
}

type call struct {
	Name, Subject  string
	State, Remark  string
	Command, Input string
	Output         string
	Diff           *diff
	Form           string // a link to the form of a call that was made by hand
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
	parts := r.followed(at, len(agent.Entries)+len(drafts), func(i int) Part {
		e, key := entry{Entry: nth(i)}, fmt.Sprint(agent.ID, " ", i)
		render := func() g.Node {
			if e.ByAgent() && (i == 0 || !nth(i-1).ByAgent()) {
				e.Heading = cmp.Or(e.Agent, agent.Name)
			}
			if e.Call != nil {
				e.Shown = r.call(e.Call, s.Live())
				if s.Summary.Kind == events.KindTool && e.Call.Direct && !r.whole {
					e.Shown.Form = Place{View: Tools, Tool: cmp.Or(e.Call.Plan.Tool, e.Call.Name)}.Link()
				}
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
	state, remark := c.Status(live)
	shown.State, shown.Remark = classOf(state), remark
	if c.Result != nil {
		shown.Output, shown.Diff = r.output(c.Shown()), diffOf(patch.Parse(c.Result.Diff).Untitled(), r.whole)
	}
	if shown.Diff != nil || c.Steps != nil {
		shown.Output = ""
		if c.Result != nil {
			shown.Output = r.output(c.Result.Diagnostics)
		}
	} else if shown.Command == "" {
		shown.Input = r.output(cmp.Or(c.Malformed, display.IndentJSON(c.Input)))
	}
	shown.Open = shown.Diff != nil ||
		shown.Output != "" && (c.Result == nil || c.Cause() != "" || c.Direct || c.Plan.Tool == client.ToolQuestion)
	return shown
}

// classOf returns a state's class in the style sheet.
func classOf(state display.State) string {
	switch state {
	case display.Unknown:
		return "waiting"
	case display.Interrupted:
		return "denied"
	}
	return string(state)
}
