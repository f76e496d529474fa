package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/internal/text"
)

func (m timelineRow) markup() g.Node {
	at, touched := m.Time.Local(), len(m.Files.Paths) > 0
	return h.Details(h.Class("event"),
		h.Summary(
			h.Time(g.Text(at.Format("15:04:05"))),
			h.Span(also("who cut", m.Child, "child"), line(m.Agent, 40), g.If(m.Child, g.Text(" "+text.Head(m.Session, 4)))),
			h.B(h.Class("cut "+m.Tone), g.Text(string(m.Type))),
			h.Span(h.Class("summary cut"), h.Title(m.Summary), g.Text(m.Summary)),
			m.Diff.stat(), g.If(touched, small("changed files")),
		),
		h.Div(h.Class("box"),
			m.Diff.markup(), g.If(m.Diff == nil, printed(m.Text, false)), steps(m.Steps),
			g.If(touched, h.Div(h.Class("touched"), m.Files.markup(), h.A(h.Href(m.Files.All), g.Text("See the changes")))),
			h.Details(h.Class("record"), g.If(m.Diff == nil && m.Text == "" && len(m.Steps) == 0 && !touched, h.Open()),
				h.Summary(g.Textf("Event %d of session %s · %s · hash %s", m.Seq, display.ShortID(m.Session),
					at.Format("2006-01-02 15:04:05.000"), text.Head(m.Hash, 12))),
				verbatim("input", m.Record),
			),
		),
	)
}
