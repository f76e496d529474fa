package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/client/syntax"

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

func (r diffRow) markup() g.Node { return r.numbered(h.I(g.Text(r.Number)), "") }

// longestColoured bounds the work of colouring one line, in bytes.
const longestColoured = 4 << 10

var syntaxClasses = [...]string{
	syntax.Keyword: "keyword", syntax.String: "string", syntax.Number: "numeral", syntax.Comment: "gloss", syntax.Name: "symbol",
	syntax.Heading: "gloss",
}

func (r diffRow) numbered(number g.Node, language string) g.Node {
	code := r.Before + r.Differing + r.After
	spans := []syntax.Span{{Text: code}}
	if language != "" && len(code) <= longestColoured {
		spans = syntax.Highlight(code, language)
	}
	take := func(length int) (taken g.Group) {
		for length > 0 && len(spans) > 0 {
			piece, class := spans[0].Text[:min(length, len(spans[0].Text))], syntaxClasses[spans[0].Kind]
			if class == "" {
				taken = append(taken, g.Text(piece))
			} else {
				taken = append(taken, h.Span(h.Class(class), g.Text(piece)))
			}
			length, spans[0].Text = length-len(piece), spans[0].Text[len(piece):]
			if spans[0].Text == "" {
				spans = spans[1:]
			}
		}
		return taken
	}
	before, differing, after := take(len(r.Before)), take(len(r.Differing)), take(len(r.After))
	return h.Div(h.Class(r.Class), number, h.Span(before, g.If(differing != nil, h.Mark(differing)), after))
}

func leftOut(all []events.LeftOut, fate string) g.Node {
	return h.Div(g.Map(all, func(left events.LeftOut) g.Node {
		return h.P(h.Class("note"), visible(left.Path), g.Text(fate), clean(left.Reason))
	}))
}
