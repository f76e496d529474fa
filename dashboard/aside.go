package dashboard

import (
	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
)

// aside is a side question. It runs in a read-only session of its own, so it
// stays out of the conversation, and can be asked while a turn is running.
type aside struct {
	*pager
	feed
	running bool
}

func (d *dashboard) askAside(question string) {
	if question == "" {
		d.promptFor(title("ask"), "A side question; it stays out of the conversation", d.askAside)
		return
	}
	session := d.Client.NewSession()
	request := d.chat.request(session, events.GoalAnswer)
	agent, settings := d.nextTurnSettings()
	request.Agent, request.Settings.Model, request.Settings.Rights = agent, settings.Model, settings.Rights
	request.Message.Text, request.Aside, request.About = question, true, d.chat.session.ID

	a := &aside{pager: &pager{dashboard: d, title: title("ask")}, running: true}
	a.feed = d.newFeed(session, func(update client.Update) {
		if ended, ok := update.(client.Ended); ok {
			a.running, a.source = false, ended.Turn.Outcome.Answer
			if err := ended.Turn.Err; err != nil {
				a.tree.Root.Tell(display.Problem, err.Error())
			}
		}
	})
	a.scroll.Sticky = true
	d.push(a)
	d.startTurn(a.feed, request)
}

func (a *aside) release() { a.stop() }

func (a *aside) bindings() []binding { return a.keysOf(a) }

func (a *aside) draw(c canvas) {
	content := view.Stack{view.Conversation{Agent: a.tree.Root, Layouts: a.layouts}}
	if a.running && a.dialog == nil {
		content = append(content, view.Layout(func(width int) []styled.Line {
			return []styled.Line{nil, a.spinner().Add(styled.Faint, a.tree.Root.Doing()).Cut(width)}
		}))
	}
	a.content = content
	a.pager.draw(c)
}
