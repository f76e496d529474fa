package dashboard

import (
	"fmt"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/internal/text"
)

// finder is a search bar over any view that scrolls.
type finder struct {
	*dashboard
	scroll  *view.Scroll
	content func() view.Blocks
	field   *tview.TextArea
	// The search begins at the block from. In a conversation it goes backward, to the latest hit first.
	from     int
	backward bool
}

func (d *dashboard) find(scroll *view.Scroll, content func() view.Blocks) *finder {
	f := &finder{dashboard: d, scroll: scroll, content: content, field: newField(d.theme.terminal).SetWrap(false), from: scroll.Top()}
	if scroll.Sticky {
		f.from, f.backward = content().Len(), true
	}
	d.push(f)
	return f
}

func (d *dashboard) findInConversation(query string) {
	d.chat.cleared = 0
	d.find(&d.chat.scroll, func() view.Blocks { return d.conversation() }).pasted(query)
}

func (f *finder) edit(change func()) {
	before := f.field.GetText()
	change()
	if query := f.field.GetText(); query != before {
		f.scroll.Search = view.NewSearch(f.content(), query, f.from, f.backward)
	}
}

func (f *finder) typed(event *tcell.EventKey) { f.edit(func() { f.field.InputHandler()(event, nil) }) }

func (f *finder) pasted(pasted string) {
	f.edit(func() { f.field.PasteHandler()(text.OneLine(pasted, 200), nil) })
}

func (f *finder) wheel(rows int) { f.scroll.By(rows) }
func (f *finder) release()       { f.scroll.Search = nil }

func (f *finder) bindings() []binding {
	move := func(by int) func() {
		return func() {
			if f.scroll.Search != nil {
				f.scroll.Search.Move(by)
			}
		}
	}
	onward := 1
	if f.backward {
		onward = -1
	}
	_, _, _, height := f.GetRect()
	return []binding{
		{"Enter Ctrl+F", "next", move(onward)},
		{"↑↓ ↑", "up or down", move(-1)},
		{"↓", "", move(1)},
		{"PgUp", "", func() { f.scroll.By(-height / 2) }},
		{"PgDn", "", func() { f.scroll.By(height / 2) }},
		{"Esc Ctrl+C", "stay here", func() { f.close(f) }},
	}
}

func (f *finder) draw(c canvas) {
	_, c = c.rows(-1)
	c.clear()
	var state styled.Line
	if search := f.scroll.Search; search != nil && f.field.GetTextLength() > 0 {
		current, total := search.Place()
		state = styled.Of(styled.Faint, fmt.Sprintf("%d of %d", current, total))
		if total == 0 {
			state = styled.Of(styled.Warn, "not found")
		} else if search.Hidden {
			state = state.Add(styled.Warn, ", wrapped or cut off here")
		}
	}
	entry, side := c.inset(1, 0).columns(-state.Width() - 1)
	side.line(0, styled.Join(styled.Spaces(1), state))
	entry.field("Find: ", f.field)
}
