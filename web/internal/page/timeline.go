package page

import (
	g "maragu.dev/gomponents"

	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// recordBytes bounds an event's data, which repeats what is shown above it.
const recordBytes = 4 << 10

type moment struct {
	events.Event
	Gist, Tone   string
	Text, Record string
	Diff         *diff
	Steps        []events.PlanStep
	Child        bool
	// Files were changed by a call that has no diff of its own, as a command has not.
	Files   files
	Changes string // a link
}

func (r *Renderer) timeline(at Place, s *Session) []Part {
	return r.paged(at, len(s.Events), func(i int) Part {
		event := s.Events[i]
		return r.keep(event.Hash, func() g.Node { return r.moment(event, s.Summary.ID).markup() })
	})
}

func (r *Renderer) moment(event events.Event, root string) moment {
	m := moment{Event: event, Gist: console.Gist(event), Child: event.Session != root, Record: text.Clip(indented(event.RawData()), recordBytes)}
	unified := ""
	switch data := event.Data.(type) {
	case events.UserMessage:
		m.Text, m.Tone = data.Text, "said"
	case events.ModelReplied:
		m.Text = data.Text
	case events.ContextSet:
		m.Text = data.System
	case events.ModelFailed:
		m.Tone = "failed"
	case events.PlanSet:
		m.Steps = data.Steps
	case events.PermissionRequested:
		m.Tone = "waiting"
		if !data.Effects.External {
			unified = data.Diff
		}
	case events.ToolFinished:
		m.Text, unified = data.Output, data.Diff
		if unified == "" {
			var paths []string
			for _, change := range data.Changes {
				paths = append(paths, change.Path)
			}
			m.Files, m.Changes = filesOf(paths), Place{Session: root, View: Changes}.Link()
		}
		if data.Status != events.StatusOK {
			m.Tone = "failed"
		}
	}
	m.Text, m.Diff = r.output(m.Text), diffOf(patch.Parse(unified), r.whole)
	return m
}
