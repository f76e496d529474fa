package page

import (
	"cmp"
	"path/filepath"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

func (s *Session) title(shown *display.Agent, live bool) g.Node {
	name := g.Text(s.Title())
	if shown.Depth > 0 {
		name = g.Group{h.A(linkTo(s.Summary.ID), g.Text("Top")), g.Text(" › "), line(shown.Task, 120)}
	}
	return h.Div(h.Class("title"), h.Data("version", s.Review.Version), h.H1(h.Class("cut"), name), statePill(s.state()),
		g.If(live && shown.Depth == 0 && !s.Review.Accepting, h.Div(h.Class("actions"), taskActions(s.Summary))))
}

func tabBar(tabs []tab) g.Node {
	return h.Nav(h.Class("tabs"), h.Aria("label", "Views"), g.Map(tabs, func(t tab) g.Node {
		return h.A(h.Href(t.Link), current(t.Current), g.Text(t.Label),
			g.If(t.Count > 0, g.Group{g.Text(" "), h.Small(g.Textf("%d", t.Count))}))
	}))
}

func (m member) markup() g.Node {
	return h.Li(
		h.A(linkTo(m.ID), current(m.Current),
			h.I(h.Class("mark "+m.State)), h.B(h.Class("name"), line(m.Name, 40)), h.Small(h.Class("cut"), g.Text(m.Activity)),
			g.If(m.Depth > 0, h.Small(h.Class("task cut"), line(m.Task, 120))),
		),
		g.If(len(m.Team) > 0, h.Ul(g.Map(m.Team, member.markup))),
	)
}

func section(title string, content ...g.Node) g.Node {
	return h.Section(h.H2(g.Text(title)), g.Group(content))
}

func team(top member) g.Node {
	return section("Agents", also("team", len(top.Team) == 0, "alone"), h.Ul(top.markup()))
}

func steps(plan []events.PlanStep) g.Node {
	return g.If(len(plan) > 0, h.Ol(h.Class("steps"), g.Map(plan, func(step events.PlanStep) g.Node {
		return h.Li(mark(cmp.Or(string(step.State), "todo")), h.Span(clean(step.Text)))
	})))
}

func (f files) markup() g.Node {
	return g.Group{
		g.Map(f.Paths, func(path string) g.Node { return h.Code(h.Class("cut"), visible(path)) }),
		g.If(f.More > 0, h.A(h.Class("more"), h.Href(f.All), g.Textf("and %d more", f.More))),
	}
}

func (s *Session) usage() g.Node {
	settings, spend := s.Tree.Root.Settings, s.Tree.Spend
	return section("Session", h.Dl(
		term("Id", h.Code(g.Text(display.ShortID(s.Summary.ID)))),
		term("Started", g.Text(s.Summary.Started.Local().Format("2006-01-02 15:04 MST"))),
		term("Folder", h.Title(text.Clean(s.Summary.Workspace)), clean(filepath.Base(s.Summary.Workspace))),
		g.If(settings.Model != "", term("Model", clean(s.Tree.Root.ModelInUse(settings.Model)))),
		g.If(settings.Rights.Profile != "", term("Profile", clean(settings.Rights.Profile))),
		g.If(spend.Steps > 0, g.Group{
			term("Steps", g.Textf("%d", spend.Steps)),
			term("Tokens", g.If(spend.Usage.Estimated, g.Text("about ")),
				g.Textf("%d in, %d out", spend.Usage.InputTokens, spend.Usage.OutputTokens)),
			term("Cost", g.Text(spend.Cost())),
		}),
	))
}
