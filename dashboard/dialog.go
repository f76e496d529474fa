package dashboard

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
)

const (
	dialogMaxWidth = 120
	// A small screen gives the dialog more than its usual share.
	dialogMinWidth, dialogMinHeight = 76, 17
	tallDialog                      = 16 // rows, from which a diff keeps all its context
)

// dialog puts an agent's question to the user: for a permission, or in words.
type dialog struct {
	*dashboard
	inbox      *client.Inbox
	question   client.Question
	approval   display.Approval // if the question is for a permission
	body       view.Blocks
	scroll     view.Scroll
	page       int
	atTop      bool // of the body
	chosen     int
	enlarged   bool
	storing    bool            // the user is choosing where to store the rules
	tall       bool            // the body was laid out for a tall dialog
	editedPlan string          // the user's text, in place of the plan that is asked about
	reply      *tview.TextArea // nil unless words are being typed

	shown         time.Time
	noticed       bool      // the user has pressed a key in it, or has been called to it
	acceptsKeysAt time.Time // when keys start to count; each earlier one puts it off
	// drafting is set while keys go to a draft, until the user moves to the dialog.
	drafting bool
	held     []*tcell.EventKey // pending that are an answer unless more typing follows
}

// openInbox returns the questions that a dialog is to ask now, if there are any.
func (d *dashboard) openInbox() *client.Inbox {
	if asking, ok := d.topLayer().(interface{ inbox() *client.Inbox }); ok {
		return asking.inbox()
	}
	if d.chat != nil && d.chat.tree.Turn != nil && len(d.chat.tree.Inbox.Open) > 0 && !d.covered() {
		return &d.chat.tree.Inbox
	}
	if a, ok := d.topLayer().(*aside); ok && a.running && len(a.tree.Inbox.Open) > 0 {
		return &a.tree.Inbox
	}
	return nil
}

// updateDialog keeps the dialog on the first open question.
func (d *dashboard) updateDialog() {
	if d.dialog != nil && d.screen.unread.Load() <= 0 { // a key that is on its way may make them typing
		d.dialog.releaseHeld(d.now)
	}
	inbox := d.openInbox()
	if d.postponed != nil && inbox != nil && slices.ContainsFunc(inbox.Open, d.postponed.Same) {
		inbox = nil
	} else {
		d.postponed = nil
	}
	if d.dialog != nil && (inbox == nil || !d.dialog.question.Same(inbox.Open[0])) {
		d.dialog.typeHeld()
	}
	if inbox == nil {
		d.dialog = nil
		return
	}
	question := inbox.Open[0]
	if d.dialog == nil || !d.dialog.question.Same(question) {
		d.openDialog(inbox, question)
	}
	d.dialog.notifyIfUnnoticed()
}

func (d *dashboard) openDialog(inbox *client.Inbox, question client.Question) {
	d.dialog = &dialog{dashboard: d, inbox: inbox, question: question, shown: d.now, acceptsKeysAt: d.now.Add(typingPause)}
	d.dialog.followDraft()
	if question.Permission == nil {
		d.dialog.body = markdown(question.Input.Question)
		d.dialog.startReply("Type an answer")
		if _, isPlan := question.Plan(); isPlan {
			d.dialog.enlarged = true
			d.dialog.startReply("Or say what to change")
		}
	} else {
		d.dialog.approval = display.ApprovalOf(question.Permission)
	}
	d.dialog.takeOver()
}

// takeOver goes on with what the user had written for the question when its last dialog was left.
func (g *dialog) takeOver() {
	g.unanswered = slices.DeleteFunc(g.unanswered, func(left *dialog) bool {
		written := left.editedPlan != "" || left.reply != nil && left.reply.GetTextLength() > 0
		if !left.question.Same(g.question) {
			return !written
		}
		g.noticed = left.noticed
		if written {
			g.reply = left.reply
		}
		if left.editedPlan != "" {
			g.editedPlan, g.body = left.editedPlan, left.body
		}
		return true
	})
	g.unanswered = append(g.unanswered, g)
}

// ofChat reports whether the conversation in the main view asks.
func (g *dialog) ofChat() bool { return g.inbox == &g.chat.tree.Inbox }

func markdown(written string) view.Layout {
	return func(width int) []styled.Line { return styled.Markdown(written, width) }
}

func (g *dialog) startReply(placeholder string) {
	g.reply = newField(g.theme.panel).SetPlaceholder(placeholder)
}

func (g *dialog) wheel(rows int) { g.scroll.By(rows) }

// postpone puts the dialog aside. The question stays open, and Esc brings it back.
func (g *dialog) postpone() { g.postponed, g.dialog = &g.question, nil }

// lookingKeys scroll the question and, from its top, the conversation.
func (g *dialog) lookingKeys() []binding {
	keys := []binding{{"PgUp", "", func() { g.scroll.By(-g.page) }}, {"PgDn", "", func() { g.scroll.By(g.page) }}}
	if !g.ofChat() {
		return keys
	}
	if g.atTop && len(g.layers) == 0 {
		keys[0].run = g.postpone
	}
	keys = append(keys, binding{"Ctrl+O", "look around", g.postpone})
	for _, id := range []string{"tasks", "diff", "replay", "team", "find", "help", "palette"} {
		view := g.bind(id, "")
		keys = append(keys, binding{view.keys, "", func() { g.postpone(); view.run() }})
	}
	return keys
}

func (g *dialog) answer(answer client.Answer) {
	answer.CallRef = g.question.CallRef
	g.inbox.Remove(answer.CallRef)
	g.tasks.setAnswered(answer.CallRef, true)
	g.dialog = nil
	give := func(ctx context.Context) (bool, error) { return true, g.Client.Answer(ctx, answer) }
	spawn(g.dashboard, give, func(_ bool, err error) {
		if err == nil {
			g.unanswered = slices.DeleteFunc(g.unanswered, func(other *dialog) bool { return other == g })
			return
		}
		if g.ofChat() {
			g.chat.tell(display.Problem, err.Error())
		}
		g.tasks.setAnswered(answer.CallRef, false)
		g.setStatus(err.Error()) // the dialog may cover the conversation
		g.inbox.Open = slices.Insert(g.inbox.Open, 0, g.question)
	})
}

func (g *dialog) bindings() []binding {
	keys := append(g.focusKeys(), g.queueKeys()...)
	switch {
	case g.drafting:
		keys = append(keys, binding{"Esc", "refuse", func() { g.answer(client.Answer{Decision: events.Deny}) }})
	case g.question.Permission != nil:
		keys = slices.Concat(keys, g.lookingKeys(), g.permissionKeys())
	default:
		keys = slices.Concat(keys, g.questionKeys(), g.lookingKeys())
	}
	if !g.ofChat() {
		return keys
	}
	// Esc only refuses, and an agent may ask again at once.
	return append(keys, binding{"Ctrl+X", "interrupt", g.chat.interrupt})
}

func (g *dialog) draw(c canvas) {
	_, _, width, height := g.GetRect()
	if !g.enlarged {
		c = c.centred(max(min(width*7/10, dialogMaxWidth), dialogMinWidth), max(height/2, dialogMinHeight))
	}
	title, choices := "🔥 Permission Required", g.permissionChoices
	if g.question.Permission == nil {
		title, choices = "💬 "+view.Name(g.question.Askers[0]).String()+" asks", g.questionChoices
	}
	c = g.panel(c, title)
	if place := g.place(c.width); place != nil {
		c.line(0, place)
		_, c = c.rows(1)
	}
	if tall := c.height >= tallDialog; g.question.Permission != nil && (g.body == nil || g.tall != tall) {
		g.body, g.tall = describeRequest(g.question, g.approval, tall), tall
	}
	lines := choices(c.width, c.height/2)
	if g.reply != nil && !g.drafting {
		var entry canvas
		c, entry = c.rows(-1)
		entry.field("❯ ", g.reply)
	}
	body, foot := c.rows(-len(lines) - 1)
	g.page = body.height
	var state styled.Line
	switch settled := g.shown.Add(typingPause); {
	case g.drafting && g.now.After(settled):
		state = styled.Of(styled.Warn, "keys go to your draft; Tab comes here")
	case g.drafting:
		state = styled.Of(styled.Faint, "keys go to your draft")
		g.redrawAt(settled)
	case g.now.Before(g.acceptsKeysAt):
		state = styled.Of(styled.Faint, "keys count once you pause")
		g.redrawAt(g.acceptsKeysAt)
	}
	window := body.scrolled(&g.scroll, g.body)
	g.atTop = !window.Above
	foot.rule(0, state, more(window))
	_, foot = foot.rows(1)
	foot.lines(lines)
}

func (g *dialog) questionKeys() []binding {
	options, typed := g.question.Input.Options, strings.TrimSpace(g.reply.GetText())
	say := func() { g.answer(client.Answer{Decision: events.Allow, Text: g.withEditedPlan(typed)}) }
	bindings := []binding{{"Enter", "", func() {}}}
	switch {
	case typed != "":
		bindings = []binding{{"Enter", "answer", say}}
	case len(options) > 0:
		if g.chosen != noChoice {
			bindings = []binding{{"Enter", "answer", func() { g.choose(options[g.chosen]) }}}
		}
		bindings = append(bindings,
			binding{"↑↓ ↑", "choose", func() { g.chosen = (max(g.chosen, 0) + len(options) - 1) % len(options) }},
			binding{"↓ Tab", "", func() { g.chosen = (g.chosen + 1) % len(options) }})
	}
	if plan, isPlan := g.question.Plan(); isPlan {
		bindings = append(bindings, binding{"Ctrl+G", "edit the plan", func() { g.editPlan(plan) }})
	}
	return append(bindings, binding{"Esc", "decline", func() { g.answer(client.Answer{Decision: events.Deny}) }})
}

func (g *dialog) questionChoices(width, most int) (lines []styled.Line) {
	options := g.question.Input.Options
	first := max(g.chosen-max(most, 1)+1, 0)
	for i := first; i < min(first+most, len(options)); i++ {
		lines = append(lines, listRow(styled.Of(styled.Plain, options[i]), i == g.chosen && g.reply.GetTextLength() == 0, width))
	}
	return lines
}
