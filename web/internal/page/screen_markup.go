package page

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
)

func (s State) menu() g.Node {
	view, ready := s.Place.Session+string(s.Place.View), s.Board.Count(client.TaskReady)
	link := func(to View, content ...g.Node) g.Node {
		return h.A(h.Href(Place{View: to}.Link()), current(view == string(to)), g.Group(content))
	}
	return h.Div(
		h.P(h.Class("brand"),
			h.SVG(g.Attr("viewBox", "0 0 24 24"), h.Aria("hidden", "true"), g.El("path", g.Attr("d", flame))), g.Text("Kamaji "),
			h.Span(h.Class("pill"), h.Title("The most that this page may do"), g.Text(s.Rights.Profile)),
		),
		link(Conversation, g.Text("New conversation")),
		link(Tasks, g.Text("Tasks "), g.If(ready > 0, h.Span(h.Class("pill ready"), g.Textf("%d to review", ready)))),
		link(Approvals, g.Text("Approvals "), g.If(len(s.Asks) > 0, h.Span(h.Class("pill waiting"), g.Textf("%d", len(s.Asks))))),
		link(Tools, g.Text("Run a tool")),
		g.If(len(s.Sessions) > 0, h.H2(g.Text("Sessions"))),
	)
}

func (l listing) markup() g.Node {
	dot := g.Text(" · ")
	return h.A(h.Class("listed"), linkTo(l.ID), current(l.Current),
		h.Span(h.Class("cut"), g.Text(l.Title)),
		h.Small(h.Class("cut"),
			g.If(l.State != client.TaskDone, g.Group{h.B(h.Class(string(l.State)), g.Text(display.StateLabel(l.State))), dot}),
			line(l.Agent, 40), dot, g.If(l.Folder != "", g.Group{line(l.Folder, 40), dot}), g.Text(l.Ago),
		),
	)
}

func (s State) welcome() g.Node {
	key := func(name string) g.Node { return g.Group{h.Kbd(g.Text(name)), g.Text(" ")} }
	return h.Div(h.Class("welcome"),
		h.H2(g.Text("What shall we work on?")),
		h.P(g.Text("The agent works in "), h.Code(clean(s.Workspace)), g.Text(" with the profile "),
			h.Code(g.Text(s.Rights.Profile)), g.Text(".")),
		h.Dl(h.Class("keys"),
			h.Dt(key("Enter")), h.Dd(g.Text("sends; with "), key("Shift"), g.Text("it starts a new line")),
			h.Dt(key("@name")), h.Dd(g.Text("in a message picks the persona")),
			h.Dt(key("Esc")), h.Dd(g.Text("leaves the box, for the keys below")),
			h.Dt(key("/"), key("a"), key("s")), h.Dd(g.Text("go to the box, an approval, the sessions")),
		),
	)
}

// The first button that submits is the one that Enter presses.
func (c Controls) markup() g.Node {
	hint, send := "Say what to do", g.If(c.Send, button("primary", "Send"))
	switch {
	case c.Question != "":
		hint = "Answer the question"
		send = g.Group{
			button("primary", "Answer", h.Name("question"), h.Value(c.Question)),
			g.If(c.Steer, button("", "Steer", h.Name("steer"), h.Value("true"))),
		}
	case c.Task && !c.Send:
		hint, send = "Describe a task", button("primary", "Start", action("task"), h.Data("stays", ""))
	case c.SendBack != "":
		hint, send = "Add a note", button("primary", c.SendBack, action("send-back"))
	case c.Steer:
		hint, send = "Steer the agent", button("primary", "Steer")
	}
	return h.Div(h.Data("hint", hint),
		small(c.Note),
		g.If(c.Resume, button("", "Resume", h.Type("button"), action("resume"))),
		g.If(c.Stop, button("danger", "Stop", h.Type("button"), action("stop"))),
		g.If(c.Review != "", h.A(h.Class("button ready"), h.Href(c.Review), g.Text("Review"))),
		send,
		g.If(c.Task && c.Send, button("", "As a task", action("task"), h.Title("Work in a private copy, in the background"))),
	)
}
