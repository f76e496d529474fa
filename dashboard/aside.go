package dashboard

import (
	"context"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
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
	session := d.Host.NewSession()
	request := d.request(session, events.GoalAnswer)
	agent, settings := d.upcoming()
	request.Agent, request.Settings.Model, request.Settings.Rights = agent, settings.Model, settings.Rights
	request.Message.Text, request.Aside, request.About = question, true, d.chat.session.ID

	a := &aside{pager: &pager{dashboard: d, title: title("ask")}, feed: d.newFeed(session.ID), running: true}
	a.scroll.Sticky = true
	d.push(a)
	run := func(context.Context) (protocol.Outcome, error) { return protocol.RunTurn.Call(a.ctx, d.Bus, request) }
	spawn(d, run, func(outcome protocol.Outcome, err error) {
		a.running, a.source = false, outcome.Answer
		if err != nil {
			a.tree.Root.Tell(display.Problem, err.Error())
		}
	})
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
