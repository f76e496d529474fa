package dashboard

import (
	"context"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

// selection walks through the conversation an entry at a time.
type selection struct {
	*dashboard
	at int
}

func (d *dashboard) selectEntries(string) {
	if last := d.conversation().Len() - 1; last >= 0 {
		s := &selection{d, last}
		s.move(0)
		d.push(s)
	} else {
		d.setStatus("There is nothing to select.")
	}
}

func (s *selection) move(by int) {
	s.at = max(min(s.at+by, s.conversation().Len()-1), 0)
	s.chat.scroll.Reveal(s.at)
}

func (s *selection) bindings() []binding {
	leave := binding{"Esc q", "back", func() { s.close(s); s.chat.scroll.End() }}
	shown := s.conversation()
	if shown.Len() == 0 {
		return []binding{leave}
	}
	entry := shown.Entry(min(s.at, shown.Len()-1))
	return []binding{
		{"↑↓ ↑ k Ctrl+↑ Alt+↑", "move", func() { s.move(-1) }},
		{"↓ j Ctrl+↓ Alt+↓", "", func() { s.move(1) }},
		{"Home g", "", func() { s.move(-shown.Len()) }},
		{"End G", "", func() { s.move(shown.Len()) }},
		{"Enter Space", "expand", func() { shown.Layouts.Toggle(entry); s.move(0) }},
		{"o", "open in full", func() { s.openEntry(entry) }},
		{"c y", "copy", func() { s.copy(entry.Source()) }},
		leave,
	}
}

func (s *selection) wheel(rows int) { s.chat.scroll.By(rows) }

// draw marks the entry in the margin of what the main view has drawn.
func (s *selection) draw(c canvas) {
	c.screen.HideCursor()
	c.area = area{s.chat.drawn.x - 1, s.chat.drawn.y, 1, s.chat.drawn.height}
	begun := false
	for i, row := range s.chat.window.Rows {
		begun = row.Block == s.at && (begun || len(row.Line) > 0)
		if begun {
			c.line(i, styled.Of(styled.Info, "▌"))
		}
	}
}

// openEntry shows all of an entry, even the output that was cut for the model.
func (d *dashboard) openEntry(entry *display.Entry) {
	c := entry.Call
	switch {
	case c == nil || c.Result == nil:
		d.showPage("In full", view.Plain(entry.Source(), styled.Plain), entry.Source())
	case c.Child != nil:
		d.closeAll()
		d.chat.show(c.Child)
	case c.Result.Diff != "":
		d.showPage(c.Title(), styled.ParseDiff(c.Result.Diff), c.Result.Diff)
	default:
		result := *c.Result
		var content view.Blocks
		read := func(ctx context.Context) (string, error) {
			output, err := d.Client.FullOutput(ctx, result)
			content = view.Plain(output, styled.Plain) // here, since a long one takes time
			return output, err
		}
		showLater(d, c.Title(), read, func(p *pager, output string) { p.content, p.source = content, output })
	}
}
