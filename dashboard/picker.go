package dashboard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"
	"github.com/sahilm/fuzzy"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	pickerWidth = 70
	pickerRows  = 12
	detailRows  = 4
)

// item is a row of a picker.
type item struct {
	label  styled.Line
	about  string
	aside  string // at the right edge
	terms  string // searched as the label is, but not shown
	note   string // shown on the rule under the list while the row is chosen
	detail string // and under that
	inUse  bool   // the picker opens on it
	choose func()
	keys   []binding // what else can be done with it
}

// unusable is a row for something that cannot be chosen, which tells why.
func (d *dashboard) unusable(name, state, why string) item {
	return item{
		label: styled.Of(styled.Faint, name), aside: state, detail: why, choose: func() {
			d.showPage(name, view.Prose(why, styled.Plain), why)
		},
	}
}

// picker is a list to search and choose from.
type picker struct {
	*dashboard
	title string
	verb  string // what Enter does
	wide  bool
	// extra returns rows that depend on the query, which follow those that match it.
	extra   func(query string) []item
	changed func(query string)
	closed  func()

	items   []item
	pending bool
	empty   string // shown in place of no rows

	query       *tview.TextArea
	shown       []item
	chosen, top int
	list        area
}

func (d *dashboard) pick(title, verb string, items []item) *picker {
	p := &picker{dashboard: d, title: title, verb: verb, empty: "Nothing matches."}
	p.query = newField(d.theme.panel).SetPlaceholder("Type to search...").SetWrap(false)
	p.fill(items)
	d.push(p)
	return p
}

// fillLater fills a picker that is already open, so that keys typed meanwhile reach it.
func fillLater[Result any](p *picker, work func(context.Context) (Result, error), items func(Result) []item) {
	p.pending = true
	spawn(p.dashboard, work, func(result Result, err error) {
		p.pending = false
		if err != nil {
			p.empty = err.Error()
			return
		}
		p.fill(items(result))
	})
}

func (p *picker) fill(items []item) {
	p.items, p.chosen = items, 0
	p.filter()
	if p.query.GetTextLength() == 0 {
		p.move(slices.IndexFunc(p.shown, func(it item) bool { return it.inUse }))
	}
}

// refill is fill that leaves the user where they are in the list.
func (p *picker) refill(items []item) {
	p.items = items
	p.filter()
}

func (p *picker) filter() {
	query := strings.TrimSpace(p.query.GetText())
	names := make([]string, len(p.items))
	for i, it := range p.items {
		names[i] = it.terms + " " + it.label.String()
	}
	found := rank(query, names)
	// Letters can be found scattered in almost any sentence, so a description has to hold the words.
	for i, it := range p.items {
		if query != "" && hasWords(it.about+" "+it.aside, query) && !slices.Contains(found, i) {
			found = append(found, i)
		}
	}
	p.shown = nil
	for _, i := range found {
		p.shown = append(p.shown, p.items[i])
	}
	if p.extra != nil && query != "" {
		p.shown = append(p.shown, p.extra(query)...)
	}
	p.move(0)
}

// rank returns the indexes of the names that match a query, best first: those
// that start with it, those that hold it, and those that hold its letters.
func rank(query string, names []string) []int {
	var tiers [3][]int
	if query == "" {
		for i := range names {
			tiers[0] = append(tiers[0], i)
		}
	}
	query = strings.ToLower(query)
	for _, match := range fuzzy.Find(query, names) {
		tier := 2
		if at := strings.Index(strings.ToLower(match.Str), query); at >= 0 {
			tier = min(at, 1)
		}
		tiers[tier] = append(tiers[tier], match.Index)
	}
	return slices.Concat(tiers[:]...)
}

func hasWords(sentence, query string) bool {
	sentence = strings.ToLower(sentence)
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(query)), func(word string) bool { return !strings.Contains(sentence, word) })
}

func (p *picker) move(by int) { p.chosen = max(min(p.chosen+by, len(p.shown)-1), 0) }

func (p *picker) bindings() []binding {
	up, down := "↑↓ ↑ Shift+Tab", "↓ Tab"
	if p.query.GetTextLength() == 0 {
		up, down = up+" k", down+" j"
	}
	bindings := []binding{
		{up, "navigate", func() { p.move(-1) }},
		{down, "", func() { p.move(1) }},
		{"PgUp", "", func() { p.move(-p.list.height) }},
		{"PgDn", "", func() { p.move(p.list.height) }},
		{"Enter", p.verb, p.take},
	}
	if len(p.shown) > 0 {
		bindings = append(bindings, p.shown[p.chosen].keys...)
	}
	return append(bindings, binding{"Esc Ctrl+C", "close", func() { p.close(p) }})
}

func (p *picker) release() {
	if p.closed != nil {
		p.closed()
	}
}

func (p *picker) take() {
	if len(p.shown) > 0 {
		p.close(p)
		p.shown[p.chosen].choose()
	}
}

func (p *picker) typed(event *tcell.EventKey) { p.edit(func() { p.query.InputHandler()(event, nil) }) }

func (p *picker) pasted(pasted string) {
	p.edit(func() { p.query.PasteHandler()(text.OneLine(pasted, 200), nil) })
}

func (p *picker) edit(change func()) {
	before := p.query.GetText()
	change()
	if p.query.GetText() == before {
		return
	}
	if p.changed != nil {
		p.changed(strings.TrimSpace(p.query.GetText()))
	}
	p.fill(p.items)
}

func (p *picker) wheel(rows int) { p.move(rows / wheelRows) }

func (p *picker) click(x, y int) {
	if row := p.top + y - p.list.y; p.list.holds(x, y) && row < len(p.shown) {
		p.chosen = row
		p.take()
	}
}

func (p *picker) draw(c canvas) {
	width, rows, below := pickerWidth, pickerRows, 0
	if p.wide {
		width, rows = min(c.width-4, dialogMaxWidth), max(c.height-16, pickerRows)
	}
	if !p.pending && p.extra == nil {
		rows = min(rows, max(len(p.items), 3))
	}
	if slices.ContainsFunc(p.items, func(it item) bool { return it.detail != "" }) {
		below = detailRows
	}
	c = p.panel(c.centred(width, rows+below+5), p.title)
	entry, c := c.rows(2)
	entry.rule(1, nil, nil)
	list, foot := c.rows(-below - 1)
	p.drawList(list)
	var note, place styled.Line
	if len(p.shown) > 0 {
		place = styled.Of(styled.Faint, fmt.Sprintf("%d of %d", p.chosen+1, len(p.shown)))
		note = styled.Of(styled.Faint, p.shown[p.chosen].note)
		_, detail := foot.rows(1)
		detail.lines(styled.Wrap(styled.Of(styled.Plain, text.Head(p.shown[p.chosen].detail, 4*c.width*below)), c.width))
	}
	foot.rule(0, note, place)
	entry, _ = entry.rows(1)
	entry.field("⚙ ", p.query)
}

func (p *picker) drawList(c canvas) {
	p.list = c.area
	switch {
	case p.pending && len(p.shown) == 0:
		c.line(0, p.spinner().Add(styled.Faint, "Looking…"))
	case len(p.shown) == 0:
		c.lines(styled.Wrap(styled.Of(styled.Faint, p.empty), c.width))
	}
	column := 0
	for _, it := range p.shown {
		if it.about != "" {
			column = min(max(column, it.label.Width()), c.width/2)
		}
	}
	p.top = max(min(p.top, p.chosen, len(p.shown)-c.height), p.chosen-c.height+1, 0)
	for i := p.top; i < min(p.top+c.height, len(p.shown)); i++ {
		it := p.shown[i]
		if it.about != "" {
			it.label = it.label.Pad(column).Add(styled.Faint, "  "+it.about)
		}
		aside := styled.Of(styled.Faint, it.aside)
		if it.inUse {
			aside = dotted(styled.Of(styled.Good, "in use"), aside)
		}
		c.line(i-p.top, listRow(styled.Spread(it.label, aside, c.width-2), i == p.chosen, c.width))
	}
}

// listRow marks a chosen row by more than its colour.
func listRow(line styled.Line, chosen bool, width int) styled.Line {
	if chosen {
		return styled.Join(styled.Of(styled.Plain, "▶ "), line).Pad(width).With(styled.Chosen)
	}
	return styled.Join(styled.Spaces(2), line).Cut(width)
}
