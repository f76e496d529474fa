package dashboard

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/internal/text"
)

// pager shows a text of any length over the conversation.
type pager struct {
	*dashboard
	title   string
	content view.Blocks // nil while it is being fetched
	source  string      // what is copied
	keys    []binding
	narrow  bool // it holds a few sentences
	scroll  view.Scroll
	page    int
	top     int // the first block in view
}

func (d *dashboard) showPage(title string, content view.Blocks, source string) *pager {
	p := &pager{dashboard: d, title: title, content: content, source: source}
	d.push(p)
	return p
}

// labelled makes the rows of a table from names and values in turn.
func labelled(namesAndValues ...string) (rows [][]styled.Line) {
	for pair := range slices.Chunk(namesAndValues, 2) {
		rows = append(rows, []styled.Line{styled.Of(styled.Faint, pair[0]), styled.Of(styled.Plain, pair[1])})
	}
	return rows
}

// showTable opens a page of aligned rows.
func (d *dashboard) showTable(title string, rows [][]styled.Line) *pager {
	var source strings.Builder
	for _, line := range styled.Table(rows, math.MaxInt32, false) {
		source.WriteString(line.String() + "\n")
	}
	return d.showPage(title, view.Layout(func(width int) []styled.Line { return styled.Table(rows, width, false) }), source.String())
}

// showLater opens a page at once, and fills it when the work is done.
func showLater[Result any](d *dashboard, title string, work func(context.Context) (Result, error), fill func(*pager, Result)) {
	p := d.showPage(title, nil, "")
	spawn(d, work, func(result Result, err error) {
		if err != nil {
			p.fail(err)
			return
		}
		fill(p, result)
	})
}

func (p *pager) fail(err error) { p.prose(err.Error(), styled.Bad) }

func (p *pager) prose(words string, style styled.Style) {
	p.content, p.source = view.Prose(words, style), words
}

// list shows items that each begin with a blank block, or else says that there are none.
func (p *pager) list(items view.Stack, none string) {
	if len(items) == 0 {
		p.content = view.Prose(none, styled.Plain)
	} else {
		p.content = items[1:]
	}
}

func (p *pager) bindings() []binding {
	return p.keysOf(p)
}

// keysOf returns the keys of a layer that is, or is built on, the pager.
func (p *pager) keysOf(l layer) []binding {
	bindings := slices.Concat(p.keys, []binding{{"Esc q Enter", "close", func() { p.close(l) }}}, scrolling(&p.scroll, p.page))
	if p.content != nil && !p.narrow {
		bindings = append(bindings, binding{"/ Ctrl+F", "search", func() { p.find(&p.scroll, func() view.Blocks { return p.content }) }})
	}
	if p.source != "" {
		bindings = append(bindings, binding{"c", "copy", func() { p.copy(p.source) }})
	}
	return bindings
}

func (p *pager) wheel(rows int) { p.scroll.By(rows) }

func (p *pager) draw(c canvas) {
	content := p.content
	if content == nil {
		content = view.Layout(func(int) []styled.Line { return []styled.Line{p.spinner().Add(styled.Faint, "Working…")} })
	}
	width := min(c.width-4, dialogMaxWidth+20)
	if p.narrow {
		width = min(width, pickerWidth)
	}
	window := p.scroll.Window(content, width-4, c.height-4)
	c = c.centred(width, max(len(window.Rows), 3)+2)
	inside := p.panel(c, p.title)
	p.page = inside.height
	for i, row := range window.Rows {
		inside.line(i, row.Line)
		if i == 0 {
			p.top = row.Block
		}
	}
	if note := more(window); note != nil {
		_, corner := c.columns(-note.Width() - 4)
		corner.surface = inside.surface
		corner.line(c.height-1, styled.Join(styled.Spaces(1), note, styled.Spaces(1)))
	}
}

// prompt asks for a line of text.
type prompt struct {
	*dashboard
	title    string
	field    *tview.TextArea
	done     func(string)
	optional bool    // it may be left empty
	kept     *string // if set, it gets the text when the prompt closes
}

func (d *dashboard) promptFor(title, placeholder string, done func(string)) *prompt {
	p := &prompt{
		dashboard: d, title: title, field: newField(d.theme.panel).SetPlaceholder(tview.Escape(text.Clean(placeholder))), done: done,
	}
	d.push(p)
	return p
}

func (p *prompt) bindings() []binding {
	enter := func() {
		if typed := strings.TrimSpace(p.field.GetText()); typed != "" || p.optional {
			p.close(p)
			p.done(typed)
		}
	}
	return []binding{
		{"Enter", "done", enter},
		{"Esc Ctrl+C", "cancel", func() { p.close(p) }},
		{"Ctrl+J Alt+Enter Shift+Enter", "", func() { p.pasted("\n") }},
	}
}

func (p *prompt) release() {
	if p.kept != nil {
		*p.kept = p.field.GetText()
	}
}

func (p *prompt) typed(event *tcell.EventKey) { p.field.InputHandler()(event, nil) }
func (p *prompt) pasted(pasted string)        { p.field.PasteHandler()(pasted, nil) }

func (p *prompt) draw(c canvas) {
	rows := len(styled.Wrap(styled.Of(styled.Plain, text.Head(p.field.GetText(), 4*pasteBytes)+"_"), pickerWidth-6))
	if rows <= c.height-4 {
		p.field.SetOffset(0, 0) // it scrolled before the panel grew
	}
	p.panel(c.centred(pickerWidth, min(max(rows, 3), c.height-4)+2), p.title).field("❯ ", p.field)
}
