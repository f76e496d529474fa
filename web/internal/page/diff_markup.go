package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client"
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
	rest := diffRow{Class: "remark", Before: display.Count(d.More, "more line") + "; an export has them all"}
	return h.Div(h.Class("diff"), g.Map(d.Rows, diffRow.markup), g.If(d.More > 0, rest.markup()))
}

func (r diffRow) markup() g.Node {
	return h.Div(h.Class(r.Class), h.I(g.Text(r.Number)),
		h.Span(g.Text(r.Before), g.If(r.Differing != "", h.Mark(g.Text(r.Differing))), g.Text(r.After)))
}

func changedFile(file client.FileDiff, d *diff) g.Node {
	return h.Details(h.Class("box change"), h.Open(),
		h.Summary(
			h.B(h.Class("cut"), visible(file.Path)), g.If(file.Before.Kind == "", small("new")),
			g.If(file.After.Kind == "", small("deleted")),
			g.If(file.Inferred, small("changed while a command ran")), d.stat(),
		),
		d.markup(),
	)
}

func leftOut(all []events.LeftOut) g.Node {
	return h.Div(g.Map(all, func(left events.LeftOut) g.Node {
		return h.P(h.Class("note"), visible(left.Path), g.Text(" changed and was not recorded: "), clean(left.Reason))
	}))
}
