package dashboard

import (
	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

// area is a rectangle of the screen.
type area struct{ x, y, width, height int }

func (a area) holds(x, y int) bool {
	return x >= a.x && x < a.x+a.width && y >= a.y && y < a.y+a.height
}

// canvas is an area to draw styled lines on. Nothing drawn on it goes through
// tview's colour tags.
type canvas struct {
	area
	screen  tcell.Screen
	surface *surface
}

// line draws as much of a line as fits on a row.
func (c canvas) line(row int, line styled.Line) {
	if row < 0 || row >= c.height {
		return
	}
	column := 0
	for _, span := range line {
		style := c.surface.style(span.Style)
		for rest := span.Text; rest != ""; {
			cluster, width := styled.Cluster(rest)
			if column+width > c.width {
				return
			}
			c.screen.Put(c.x+column, c.y+row, cluster, style)
			rest, column = rest[len(cluster):], column+width
		}
	}
}

func (c canvas) lines(lines []styled.Line) {
	for row, line := range lines[:min(len(lines), c.height)] {
		c.line(row, line)
	}
}

// scrolled draws the part of some content that is in view.
func (c canvas) scrolled(scroll *view.Scroll, content view.Blocks) view.Window {
	window := scroll.Window(content, c.width, c.height)
	for i, row := range window.Rows {
		c.line(i, row.Line)
	}
	return window
}

// rule draws a line across a row, with a label at each end.
func (c canvas) rule(row int, left, right styled.Line) {
	gap := styled.Spaces(1)
	if len(right) > 0 {
		right = styled.Join(gap, right, gap).Add(styled.Faint, "─")
	}
	if len(left) > 0 {
		left = styled.Join(styled.Of(styled.Faint, "─ "), left.Cut(c.width-right.Width()-4), gap)
	}
	c.line(row, styled.Join(left, styled.Meter(0, c.width-left.Width()-right.Width(), styled.Faint), right))
}

// divider draws a line down the first column, and returns what is beside it.
func (c canvas) divider() canvas {
	for row := range c.height {
		c.line(row, styled.Of(styled.Faint, "│"))
	}
	_, beside := c.columns(2)
	return beside
}

// rows cuts the canvas under a number of rows or, if that is negative, above as many.
func (c canvas) rows(n int) (upper, lower canvas) {
	n = cutAt(n, c.height)
	upper, lower = c, c
	upper.height, lower.y, lower.height = n, c.y+n, c.height-n
	return upper, lower
}

// columns is rows for columns.
func (c canvas) columns(n int) (left, right canvas) {
	n = cutAt(n, c.width)
	left, right = c, c
	left.width, right.x, right.width = n, c.x+n, c.width-n
	return left, right
}

func cutAt(n, size int) int {
	if n < 0 {
		n += size
	}
	return min(max(n, 0), size)
}

func (c canvas) inset(columns, rows int) canvas {
	c.area = area{c.x + columns, c.y + rows, max(c.width-2*columns, 0), max(c.height-2*rows, 0)}
	return c
}

func (c canvas) centred(width, height int) canvas {
	width, height = min(width, c.width), min(height, c.height)
	c.area = area{c.x + (c.width-width)/2, c.y + (c.height-height)/2, width, height}
	return c
}

func (c canvas) place(widget tview.Primitive) {
	widget.SetRect(c.x, c.y, c.width, c.height)
	widget.Draw(c.screen)
}

// clear covers what has been drawn, the cursor too.
func (c canvas) clear() {
	c.screen.HideCursor()
	c.place(tview.NewBox().SetBackgroundColor(c.surface.background))
}

// panel draws a titled box over the canvas, and returns its inside.
func (d *dashboard) panel(c canvas, title string) canvas {
	d.screen.dimAll(d.theme.terminal.style(styled.Faint))
	c.surface = d.theme.panel
	c.screen.HideCursor()
	border := tcell.StyleDefault.Foreground(c.surface.border).Background(c.surface.background)
	c.place(tview.NewBox().SetBackgroundColor(c.surface.background).SetBorder(true).SetBorderStyle(border))
	heading := styled.Of(styled.Bold, " "+title+" ").Cut(c.width - 4)
	c.centred(heading.Width(), c.height).line(0, heading)
	return c.inset(2, 1)
}

// more tells which way there is more to see.
func more(window view.Window) styled.Line {
	switch {
	case window.Above && window.Below:
		return styled.Of(styled.Warn, "↑↓ more")
	case window.Below:
		return styled.Of(styled.Warn, "↓ more")
	case window.Above:
		return styled.Of(styled.Warn, "↑ more")
	}
	return nil
}

// newField returns a text area in a surface's colours.
func newField(s *surface) *tview.TextArea {
	field := tview.NewTextArea().SetTextStyle(s.style(styled.Plain)).
		SetPlaceholderStyle(s.style(styled.Faint)).SetSelectedStyle(s.style(styled.Chosen))
	field.SetBackgroundColor(s.background)
	field.Focus(nil)
	return field
}

// field draws a text area after a prompt.
func (c canvas) field(prompt string, field *tview.TextArea) {
	label, rest := c.columns(styled.Width(prompt))
	label.line(0, styled.Of(styled.Accent|styled.Bold, prompt))
	rest.place(field)
}
