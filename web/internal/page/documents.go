package page

import (
	"io"
	"net/url"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

const flame = "M13 1c1 6 8 8 8 14a9 8 0 0 1-18 0c0-3 2-5 4-7 0 2 1 3 2 4 0-4 1-8 4-11z"

func document(title string, policy g.Node, body ...g.Node) g.Node {
	icon := `<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 24 24'><path fill='#e2560f' d='` + flame + `'/></svg>`
	return h.Doctype(h.HTML(h.Lang("en"),
		h.Head(
			h.Meta(h.Charset("utf-8")), policy, h.TitleEl(g.Text(title)),
			h.Meta(h.Name("viewport"), h.Content("width=device-width, initial-scale=1")),
			h.Meta(h.Name("color-scheme"), h.Content("light dark")),
			h.Link(h.Rel("icon"), h.Href("data:image/svg+xml,"+url.PathEscape(icon))),
			h.StyleEl(g.Raw(style)),
		),
		h.Body(body...),
	))
}

// Shell writes the live page, whose regions are empty until the stream fills them.
func Shell(w io.Writer) error {
	needsScript := h.P(h.Class("empty"), g.Text("This page needs JavaScript. "),
		h.Code(g.Text("kamaji export ID --html")), g.Text(" writes one that does not."))
	return document("Kamaji", nil, h.Class("live"),
		h.Nav(h.ID("drawer"), h.Aria("label", "Sessions"), h.Div(h.ID("menu")), h.Div(h.ID("sessions"))),
		h.Div(h.Class("pane"),
			h.Nav(h.ID("waiting"), h.Aria("label", "Waiting for you"), h.Aria("live", "polite")),
			h.Header(
				button("", "☰", h.ID("opener"), h.Type("button"), h.Aria("controls", "drawer"),
					h.Aria("expanded", "false"), h.Aria("label", "Menu")),
				h.Div(h.ID("heading")),
			),
			h.Main(h.ID("scroller"), h.TabIndex("0"), h.NoScript(needsScript), h.Div(h.ID("content"), h.Class("column"))),
			h.Footer(h.Class("column"),
				button("", "↓ Latest", h.ID("latest"), h.Type("button"), g.Attr("hidden")),
				h.Div(h.ID("asks"), h.Aria("live", "polite")),
				h.Div(h.ID("verdict")),
				h.P(h.ID("offline"), h.Class("alert"), h.Role("status"), g.Attr("hidden")),
				h.P(h.ID("refusal"), h.Class("alert"), h.Role("alert"), g.Attr("hidden")),
				h.Nav(h.ID("commands"), h.Aria("label", "Commands"), g.Attr("hidden")),
				h.Form(h.ID("composer"), action("prompt"),
					h.Textarea(h.ID("words"), h.Name("text"), h.Rows("1"), h.Aria("label", "Message")),
					h.Div(h.ID("controls")),
				),
			),
			h.Aside(h.ID("facts"), h.Aria("label", "About this session")),
		),
		dialogs(),
		h.Script(h.Type("module"), g.Raw(script)),
	).Render(w)
}

func (p pane) markup() g.Node {
	joined := func(parts []Part) g.Node {
		return g.Map(parts, func(part Part) g.Node { return g.Raw(part.HTML + "\n") })
	}
	return h.Div(h.Class("pane"), h.ID(p.Anchor),
		h.Header(h.Div(joined(p.Heading))),
		h.Main(h.TabIndex("0"), h.Div(h.Class("column"), joined(p.Content))),
		h.Aside(h.Aria("label", "About this session"), joined(p.Facts)),
	)
}

func staticDocument(title string, panes []pane) g.Node {
	policy := h.Meta(g.Attr("http-equiv", "Content-Security-Policy"), h.Content(stillPolicy()))
	return document(title+" · Kamaji", policy, h.Class("still"), g.Map(panes, pane.markup))
}
