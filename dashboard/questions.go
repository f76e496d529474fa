package dashboard

import (
	"slices"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// questionID tells apart the questions of one call, which may ask about several hosts.
type questionID struct {
	client.CallRef
	asked int64
}

func idOf(question client.TaskQuestion) questionID {
	return questionID{question.CallRef, question.Asked.UnixNano()}
}

// questions returns the open questions of all tasks, oldest first.
func (d *dashboard) questions() []client.TaskQuestion {
	return slices.DeleteFunc(slices.Clone(d.tasks.Questions), func(q client.TaskQuestion) bool { return d.tasks.answered[idOf(q)] })
}

func (t *tasks) setAnswered(call client.CallRef, answered bool) {
	for id := range t.answered {
		if id.CallRef == call {
			t.answered[id] = answered
		}
	}
}

// questionQueue puts every task's questions to the user, one after another, each over its task's conversation.
// It opens only when the user asks for it, so it never takes a key that was meant for something else.
type questionQueue struct {
	*dashboard
	current client.TaskQuestion
	at      int // the place of the current one, which the next takes over
	preview preview
}

func (d *dashboard) showQuestions(string) { d.openQuestions("") }

// openQuestions starts at a task's first question, or else at the oldest.
func (d *dashboard) openQuestions(task string) {
	open := d.questions()
	if len(open) == 0 {
		d.setStatus("No question is waiting.")
		return
	}
	at := max(slices.IndexFunc(open, func(q client.TaskQuestion) bool { return q.Task.ID == task }), 0)
	d.postponed, d.dialog = nil, nil
	d.push(&questionQueue{dashboard: d, current: open[at], at: at})
}

// inbox holds the question that is due. The queue closes itself after the last.
func (q *questionQueue) inbox() *client.Inbox {
	open := q.questions()
	if len(open) == 0 {
		q.close(q)
		return nil
	}
	if at := slices.IndexFunc(open, func(other client.TaskQuestion) bool { return idOf(other) == idOf(q.current) }); at >= 0 {
		q.at = at
	} else {
		q.at %= len(open)
		q.current = open[q.at]
	}
	return &client.Inbox{Open: []client.Question{q.current.Question}}
}

func (q *questionQueue) move(by int) {
	if open := q.questions(); len(open) > 0 {
		q.at = (q.at + by + len(open)) % len(open)
		q.current = open[q.at]
	}
}

func (q *questionQueue) release() { q.preview.stop() }
func (q *questionQueue) bindings() []binding {
	return []binding{{"Esc", "back", func() { q.close(q) }}}
}

func (q *questionQueue) draw(c canvas) {
	task, listed := q.tasks.Task(q.current.Task.ID)
	if !listed {
		task = client.Task{Summary: q.current.Task}
	}
	c.clear()
	q.preview.draw(q.dashboard, q.drawBanner(c, q.Banner), task)
}

// queueKeys go before a dialog's own. In the queue, Esc leaves the question open.
func (g *dialog) queueKeys() []binding {
	q, inQueue := g.topLayer().(*questionQueue)
	several := len(g.questions()) > 1
	switch {
	case !inQueue && several:
		return []binding{{"Ctrl+Q F7", "all questions", func() { g.openQuestions(g.chat.session.ID) }}}
	case !inQueue, g.storing, g.reply != nil && g.question.Permission != nil:
		return nil
	}
	keys := []binding{{"Esc", "later", func() { g.dialog = nil; q.close(q) }}}
	if several {
		keys = append(keys, binding{"Ctrl+N Ctrl+Q F7", "next", func() { q.move(1) }}, binding{"Ctrl+P", "", func() { q.move(-1) }})
	}
	if g.question.Permission == nil {
		keys = append(keys, binding{"Ctrl+D", "decline", func() { g.answer(client.Answer{Decision: events.Deny}) }})
	}
	return append(keys, binding{"Ctrl+O", "open task", func() { g.dialog = nil; g.openTask(q.current.Task) }})
}

// place says which task a dialog's question is of, and where it is in the queue.
func (g *dialog) place(width int) styled.Line {
	open := g.questions()
	at := slices.IndexFunc(open, func(q client.TaskQuestion) bool { return q.CallRef == g.question.CallRef })
	if _, inQueue := g.topLayer().(*questionQueue); at < 0 || !inQueue && len(open) == 1 {
		return nil
	}
	task := styled.Of(styled.Faint, "Task: ").Add(styled.Info|styled.Bold, text.OneLine(open[at].Task.Title, width))
	return styled.Spread(task, styled.Of(styled.Warn|styled.Bold, display.QuestionPlace(at, len(open))), width)
}
