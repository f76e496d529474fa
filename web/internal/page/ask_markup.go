package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// saidLength bounds what is repeated of the agent's words beside a call.
const saidLength = 240

func askBox(label string, content ...g.Node) g.Node {
	return h.Section(h.Class("ask"), h.TabIndex("-1"), h.Aria("label", label), g.Group(content))
}

func (c card) header(what ...g.Node) g.Node {
	var askers g.Group
	for i, name := range c.Askers {
		askers = append(askers, g.If(i > 0, g.Text(", for ")), h.Span(h.Class("name"), line(name, 40)))
	}
	return h.Header(
		h.H2(askers, g.If(len(c.Askers) > 1, g.Text(",")), g.Group(what)), c.Diff.stat(),
		g.If(c.Position != "", h.A(h.Class("pill waiting"), h.Href(Place{View: Approvals}.Link()), g.Text(c.Position))),
		g.If(c.SessionTitle != "", h.A(h.Class("cut"), linkTo(c.Root.ID), g.Text(c.SessionTitle))),
	)
}

func hidden(name, value string) g.Node {
	return h.Input(h.Type("hidden"), h.Name(name), h.Value(value))
}

func (c card) form(content ...g.Node) g.Node {
	return h.Form(action("answer"), draft(c.Key), hidden("question", c.Key), g.Group(content))
}

func decide(class, label string, decision events.Decision) g.Node {
	return button(class, label, h.Name("decision"), h.Value(string(decision)))
}

func words(label, hint string, attributes ...g.Node) g.Node {
	return h.Input(h.Name("text"), h.Aria("label", label), h.Placeholder(hint), h.AutoComplete("off"), g.Group(attributes))
}

// answers leaves only the way to say no, if the page may not say yes.
func (c card) answers(yes, no g.Node) g.Node {
	return g.Group{g.If(c.Refusal != "", note(c.Refusal)), h.Div(h.Class("answers"), g.If(c.Refusal == "", yes), no)}
}

func (c card) approval() g.Node {
	asked := c.Approval
	return askBox("Approval",
		c.header(g.Text(" wants to use "), h.Code(visible(asked.Tool))),
		h.Div(h.Class("asked"),
			h.Div(h.Class("box"),
				verbatim("command", asked.Command), c.Diff.markup(),
				g.If(asked.Title+asked.Input != "", h.Pre(visible(asked.Title+asked.Input))),
				g.If(c.Diff == nil && asked.Diff != "", h.Pre(visible(asked.Diff))),
			),
			c.effects(),
		),
		c.answers(
			c.form(decide("primary", "Allow once", events.Allow), g.If(c.Grants, decide("", "Allow for the session", events.AllowSession))),
			// A form of its own, so that Enter in the reason denies.
			c.form(h.Class("wide"), g.If(c.MayReply, words("Why not", "Why not (optional)")), decide("danger", "Deny", events.Deny)),
		),
	)
}

func (c card) effects() g.Node {
	asked := c.Approval
	return h.Dl(
		g.If(c.Said != "", term("It says", line(text.Tail(c.Said, saidLength), saidLength))),
		g.If(c.SessionTitle != "", term("In", visible(c.Root.Workspace))),
		g.Map(asked.Facts, func(fact display.Fact) g.Node { return term(fact.Name, visible(fact.Value)) }),
		g.If(c.Grants || !asked.CanGrant, term("For the session", visible(asked.Coverage("Allows")))),
	)
}

func (c card) question() g.Node {
	options := g.Map(c.Options, func(option string) g.Node { return h.Button(h.Name("text"), h.Value(option), visible(option)) })
	return askBox("Question",
		c.header(g.Text(" asks")),
		h.Div(h.Class("asked prose"), g.Raw(prose(c.Input.Question))),
		c.answers(g.Group{
			g.If(len(options) > 0, c.form(h.Class("options"), hidden("decision", string(events.Allow)), options)),
			c.form(h.Class("wide"), words("Your answer", "Your answer", h.Required()), decide("primary", "Answer", events.Allow)),
		}, c.form(decide("danger", "Decline", events.Deny))),
	)
}

func (q *Queued) markup() g.Node {
	return askBox("Queued turn", h.H2(g.Text("This turn waits to begin")),
		g.If(q.Text != "", h.Div(h.Class("asked box"), h.Pre(clean(q.Text)))), note(q.Reason))
}
