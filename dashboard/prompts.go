package dashboard

import (
	"context"
	"slices"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// doublePress is the most time between two presses of a key that count as one gesture.
const doublePress = 700 * time.Millisecond

// escape goes to the end of an idle conversation and, pressed twice, rewinds.
func (d *dashboard) escape() {
	d.chat.scroll.Search = nil
	d.chat.scroll.End()
	again := time.Since(d.chat.escapedAt) < doublePress
	d.chat.escapedAt = time.Now()
	if again && d.chat.tree.Root.Seq > 0 {
		d.pickPrompt("")
	}
}

// pickPrompt lists the conversation's prompts, newest first, to go back to just before one.
func (d *dashboard) pickPrompt(query string) {
	c := d.chat
	if !d.idle(c.session.ID) {
		return
	}
	var items []item
	for _, entry := range slices.Backward(c.tree.Root.Entries) {
		if entry.Turn == 0 {
			continue
		}
		row := item{
			label: styled.Of(styled.Plain, text.OneLine(entry.Text, 200)), detail: entry.Text, choose: func() { d.goBack(c, entry) },
		}
		if c.tree.Edited > entry.Turn && c.session.Isolation == "" { // a task's fork gets a copy of its own, as it was then
			row.aside, row.choose = "files changed since", func() { d.offerFiles(c, entry) }
		}
		items = append(items, row)
	}
	p := d.pick(title("rewind"), "go back to before it", items)
	p.wide, p.empty = true, "No earlier prompt."
	p.pasted(query)
}

// offerFiles previews the undo of all since a prompt, which the user may take or leave.
func (d *dashboard) offerFiles(c *chat, prompt *display.Entry) {
	if preview := d.rewind("rewind", d.Client.Undo, c.summary(), client.UndoAfter(prompt.Turn-1)); preview != nil {
		preview.then = func() { d.goBack(c, prompt) }
	}
}

// goBack goes on in a fork from before a prompt, with that prompt in the composer.
func (d *dashboard) goBack(c *chat, prompt *display.Entry) {
	rewind := func(ctx context.Context) (client.Summary, error) {
		return d.Client.Rewind(ctx, c.session.ID, prompt.Turn)
	}
	fetch(d, rewind, func(fork client.Summary) {
		draft := events.UserMessage{Text: c.composer.text(), Images: c.composer.images}
		c.composer.images = nil
		c.composer.set("")
		d.open(fork)
		d.chat.profileChosen, d.chat.planFirst = c.profileChosen, new(prompt.PlanFirst || c.planFirst != nil && *c.planFirst)
		d.composer.restore(events.UserMessage{Text: prompt.Text, Images: prompt.Images}, draft)
		d.setStatus("Went back. What followed is kept as session " + display.ShortID(c.session.ID) + ", in /sessions.")
	})
}
