package dashboard

import (
	"cmp"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// plansFirst reports whether the next turn is held to reading until its plan is approved.
func (c *chat) plansFirst() bool { return *cmp.Or(c.planFirst, &c.tree.Root.Planning) }

// plan switches planning on or off or, given a prompt, asks for a plan.
func (d *dashboard) plan(prompt string) {
	c := d.chat
	c.planFirst = new(prompt != "" || !c.plansFirst())
	switch {
	case prompt != "":
		d.queueMessage(prompt)
	case c.turn != nil:
		d.setStatus("That applies from the next turn.")
	case *c.planFirst:
		d.setStatus("The agent will only read until you approve its plan. /plan turns that off.")
	default:
		d.setStatus("The agent may act on your next message, with no plan.")
	}
}

// editPlan shows the user's own text in place of the agent's. It is still to be approved.
func (g *dialog) editPlan(plan string) {
	edited, err := g.edited(cmp.Or(g.editedPlan, plan))
	edited = strings.TrimSpace(text.Clean(edited))
	switch {
	case err != nil:
		g.setStatus(err.Error())
	case edited == "":
		g.setStatus("The edited plan was empty, so it stays as it was.")
	default:
		g.editedPlan, g.body = edited, markdown("Approve the plan as you edited it?\n\n"+edited)
		g.scroll.Home()
	}
}

// choose answers with one of a question's options.
func (g *dialog) choose(option string) {
	if g.editedPlan != "" {
		option = client.EditedPlan(option, g.editedPlan)
	}
	g.answer(client.Answer{Decision: events.Allow, Text: option})
}

// withEditedPlan keeps the user's edits when they send the plan back.
func (g *dialog) withEditedPlan(feedback string) string {
	if g.editedPlan == "" {
		return feedback
	}
	return "I have edited the plan to this:\n\n" + g.editedPlan + "\n\n" + feedback
}
