package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/toolworkers/tooldoc"
)

func toolList(families []family) g.Node {
	return h.Div(h.Class("tools"),
		g.Map(families, func(f family) g.Node {
			return g.Group{h.H2(line(f.Name, 80)), h.Div(g.Map(f.Tools, listedTool.markup))}
		}),
		g.If(len(families) == 0, empty("No tool can be used with this page’s permissions.")),
	)
}

func (t listedTool) markup() g.Node {
	return h.A(h.Class("listed box"), h.Href(t.Link), h.Code(h.Class("cut"), visible(t.Name)), h.Small(line(t.Summary, 110)))
}

func (f form) markup() g.Node {
	hint := h.Small(g.Text("or "), h.Kbd(g.Text("Ctrl")), g.Text(" "), h.Kbd(g.Text("Enter")),
		g.Text(". The call is judged and recorded like an agent’s."))
	// The form is reusable: a call that was taken may still fail, and is then corrected.
	return h.Form(h.Class("tool"), action("tool"), draft("tool "+f.Name), h.Data("reusable", ""),
		h.H2(h.A(h.Href(Place{View: Tools}.Link()), g.Text("Tools")), g.Text(" › "), h.Code(visible(f.Name))),
		h.P(clean(f.Description)),
		g.Map(f.Fields, field.markup),
		h.P(button("primary", "Run"), g.Text(" "), hint),
	)
}

func (f field) markup() g.Node {
	return h.Label(
		h.Span(h.Code(visible(f.Label)), g.If(f.Required, g.Group{g.Text(" "), small("required")})),
		f.input(),
		g.If(f.Notes != "", h.Small(clean(f.Notes))),
		g.Map(f.Inner, func(inner tooldoc.Argument) g.Node {
			return h.Small(h.Code(clean(inner.Name)), clean(" "+inner.Type), g.If(inner.Notes != "", clean("; "+inner.Notes)))
		}),
	)
}

func (f field) input() g.Node {
	name, required := h.Name(f.Name), g.If(f.Required, h.Required())
	switch f.Control {
	case asChoice:
		return h.Select(name, required, h.Option(h.Value("")), g.Map(f.Choices, func(c choice) g.Node {
			return h.Option(h.Value(c.JSON), visible(c.Label))
		}))
	case asNumber:
		return h.Input(name, h.InputMode("decimal"), h.AutoComplete("off"), h.Placeholder("a number"), required)
	}
	hints := map[control]string{asLines: "one on each line", asJSON: "JSON"}
	return h.Textarea(name, h.Rows("1"), h.SpellCheck("false"), h.Placeholder(hints[f.Control]))
}
