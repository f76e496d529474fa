package dashboard

import (
	"cmp"
	"slices"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// team is the live tree of agents, over the plan and the conversation of one.
type team struct {
	*dashboard
	chosen    *display.Agent
	agentList view.Scroll
	preview   view.Scroll
}

// showTeam opens the view or, given a goal, sets a team to work on it.
func (d *dashboard) showTeam(goal string) {
	if goal != "" {
		if !d.idle(d.chat.session.ID) {
			d.composer.set("/team " + goal)
			return
		}
		request := d.chat.withChoices(d.Client.TeamTurn(d.chat.summary()))
		request.Message.Text = goal
		d.chat.start(request)
	}
	d.push(&team{dashboard: d, chosen: d.chat.shown, preview: view.Scroll{Sticky: true}})
}

func (t *team) move(by int) {
	agents := t.chat.tree.Team()
	at := max(min(slices.Index(agents, t.chosen)+by, len(agents)-1), 0)
	t.chosen, t.preview = agents[at], view.Scroll{Sticky: true}
	t.agentList.Reveal(at)
}

func (t *team) bindings() []binding {
	agent := t.chosen
	bindings := []binding{
		{"↑↓ ↑ k", "choose", func() { t.move(-1) }},
		{"↓ j", "", func() { t.move(1) }},
		{"Enter", "open", func() { t.close(t); t.chat.show(agent) }},
	}
	if agent.Open && t.chat.turn != nil {
		message := func(said string) { t.chat.steer(agent, events.UserMessage{Text: said}) }
		bindings = append(bindings,
			binding{"m", "message", func() {
				t.promptFor("Message "+view.Name(agent.Name).String(), "It is read at the agent's next step", message)
			}},
			binding{"x", "stop", func() { t.stopAgent(agent) }})
	}
	return append(bindings, binding{"Esc q F3", "back", func() { t.close(t) }})
}

func (d *dashboard) stopAgent(agent *display.Agent) {
	fetch(d, with(d.Client.Interrupt, agent.ID), func(running bool) {
		if !running {
			d.setStatus("That agent is not running.")
		}
	})
}

func (t *team) wheel(rows int) { t.preview.By(rows) }

func (t *team) draw(c canvas) {
	c.clear()
	agents := t.chat.tree.Team()
	head, c := c.rows(1)
	head.rule(0, styled.Of(styled.Accent|styled.Bold, title("team")),
		styled.Of(styled.Faint, display.Count(len(agents), "agent")+" · "+formatSpend(t.chat.tree.Spend)))
	agentList, c := c.rows(min(len(agents), c.height/2))
	agentList.inset(1, 0).scrolled(&t.agentList, view.Rows{
		Count: len(agents), Row: func(i, width int) styled.Line { return t.row(agents[i], width) },
	})
	if plan := view.PlanLines(t.chosen.Plan, c.width-2, true); len(plan) > 0 {
		head, c = c.rows(min(len(plan)+1, c.height/2))
		head.rule(0, styled.Of(styled.Bold, "Plan"), nil)
		_, head = head.rows(1)
		head.inset(1, 0).lines(plan)
	}
	head, c = c.rows(1)
	head.rule(0, view.Name(t.chosen.Name), styled.Of(styled.Faint, t.chosen.ModelInUse(t.chosen.Settings.Model)))
	shown := t.conversation()
	shown.Agent, shown.From = t.chosen, 0
	c.inset(1, 0).scrolled(&t.preview, shown)
}

func (t *team) row(agent *display.Agent, width int) styled.Line {
	mark := view.Mark(agent.State(t.chat.turn != nil))
	if agent.State(t.chat.turn != nil) == display.Running {
		mark = t.spinner()
	}
	var branch styled.Line
	if agent.Depth > 0 {
		branch = styled.Spaces(2*agent.Depth-2).Add(styled.Faint, "└ ")
	}
	present, _ := t.nextTurnSettings()
	name := styled.Join(branch, mark, view.Name(cmp.Or(agent.Name, present))).Pad(16)
	room := max(width-name.Width()-20, 8)
	left := styled.Join(name, styled.Of(styled.Plain, " "+agent.Doing()).Pad(room/2)).Add(styled.Faint, " "+text.OneLine(agent.Task, room))
	return listRow(styled.Spread(left, styled.Of(styled.Faint, formatSpend(agent.Spend)), width-2), agent == t.chosen, width)
}

// formatSpend formats a spend shortly.
func formatSpend(spend events.Spend) string {
	if spend.Unpriced && spend.CostUSD == 0 {
		return view.Tokens(spend.Tokens()) + " tokens"
	}
	return view.Tokens(spend.Tokens()) + " · " + spend.Cost()
}
