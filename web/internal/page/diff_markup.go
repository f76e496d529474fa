package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/events"
)

// A nil diff has neither a stat nor any markup.
func (d *diff) stat() g.Node {
	if d == nil {
		return nil
	}
	return h.Span(h.Class("stat"), h.Ins(g.Textf("+%d", d.Added)), g.Text(" "), h.Del(g.Textf("−%d", d.Removed)))
}

func (d *diff) markup() g.Node {
	if d == nil {
		return nil
	}
	rest := diffRow{Class: "remark", Before: display.Count(d.More, "more line") + "; the Changes tab and an export have them"}
	return h.Div(h.Class("diff"), g.Map(d.Rows, diffRow.markup), g.If(d.More > 0, rest.markup()))
}

func (r diffRow) markup() g.Node { return r.numbered(h.I(g.Text(r.Number))) }

func (r diffRow) numbered(number g.Node) g.Node {
	return h.Div(h.Class(r.Class), number, h.Span(g.Text(r.Before), g.If(r.Differing != "", h.Mark(g.Text(r.Differing))), g.Text(r.After)))
}

func leftOut(all []events.LeftOut, fate string) g.Node {
	return h.Div(g.Map(all, func(left events.LeftOut) g.Node {
		return h.P(h.Class("note"), visible(left.Path), g.Text(fate), clean(left.Reason))
	}))
}
