package page

import (
	g "maragu.dev/gomponents"

	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// recordBytes bounds an event's data, which repeats what is shown above it.
const recordBytes = 4 << 10

type timelineRow struct {
	events.Event
	Summary, Tone string
	Text, Record  string
	Diff          *diff
	Steps         []events.PlanStep
	Child         bool
	// Files were changed by a call that has no diff of its own, as a command has not.
	Files files
}

func (r *Renderer) timeline(at Place, s *Session) []Part {
	return r.followed(at, len(s.Events), func(i int) Part {
		event := s.Events[i]
		return r.keep(event.Hash, func() g.Node { return r.timelineRow(event, s.Summary.ID).markup() })
	})
}

func (r *Renderer) timelineRow(event events.Event, root string) timelineRow {
	described := display.Describe(event)
	m := timelineRow{
		Event: event, Child: event.Session != root, Summary: described.Summary(), Steps: described.Steps,
		Text: r.output(described.Text), Diff: diffOf(patch.Parse(described.Diff), r.whole),
		Record: text.Clip(display.IndentJSON(event.RawData()), recordBytes),
	}
	switch data := event.Data.(type) {
	case events.UserMessage:
		m.Tone = "said"
	case events.PermissionRequested:
		m.Tone = "waiting"
	case events.ToolFinished:
		if data.Diff == "" {
			var paths []string
			for _, change := range data.Changes {
				paths = append(paths, change.Path)
			}
			m.Files = filesOf(paths, root)
		}
	}
	if described.Failed {
		m.Tone = "failed"
	}
	return m
}
