package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
)

func (e entry) markup() g.Node {
	signature := g.If(e.Heading != "", h.H2(h.Class("name"), line(e.Heading, 40)))
	switch e.Kind {
	case display.Prompt:
		return h.Article(h.Class("prompt"), h.Aria("label", "Prompt"), h.P(clean(e.Text)), images(e.Images),
			g.If(e.Undelivered, small("Steers the agent at its next step")),
			g.If(e.Withdrawn, small("The turn was stopped before the agent got this")))
	case display.Reply:
		return h.Article(signature, h.Div(also("prose", e.IsDraft(), "draft"), g.Raw(prose(e.Text))))
	case display.Thought:
		return h.Article(signature,
			h.Details(h.Class("aside"), g.If(e.IsDraft(), h.Open()), h.Summary(g.Text("Reasoning")), h.P(clean(e.Text))))
	case display.ToolCall:
		return h.Article(h.Class("used"), signature, e.Shown.markup(e.Call))
	case display.Problem:
		return alert(e.Text)
	}
	if e.Detail != "" {
		return h.Article(h.Details(h.Class("aside"), h.Summary(h.Class("cut"), line(e.Text, 160)), h.P(clean(e.Detail))))
	}
	return note(e.Text)
}

func images(all []events.Image) g.Node {
	return g.Map(all, func(image events.Image) g.Node {
		return h.Small(h.Class("image"), g.Text("Image: "), line(image.Name, 80), g.Text(" "), line(image.MediaType, 40))
	})
}

func verbatim(class, written string) g.Node {
	return g.If(written != "", h.Pre(h.Class(class), visible(written)))
}

func printed(output string, growing bool) g.Node {
	return g.If(output != "", h.Div(also("output", growing, "tail"), h.Pre(clean(output))))
}

func (c call) markup(made *display.Call) g.Node {
	return h.Details(h.Class("box"), g.If(c.Open, h.Open()),
		h.Summary(mark(c.State), h.B(g.Text(c.Name)), h.Span(h.Class("cut"), g.Text(c.Subject)), c.Diff.stat(),
			g.If(c.Remark != "", h.Small(h.Class("cut "+c.State), g.Text(c.Remark)))),
		verbatim("command", c.Command), steps(made.Steps), c.Diff.markup(), verbatim("input", c.Input),
		printed(c.Output, made.Result == nil),
		g.Iff(made.Result != nil, func() g.Node { return images(made.Result.Images) }),
		g.If(c.Form != "", pager(c.Form, g.Text("Back to the form"))),
		g.Iff(made.Child != nil, func() g.Node {
			return pager(Place{Session: made.Child.ID}.Link(), g.Text("Open this agent’s conversation"))
		}),
	)
}
