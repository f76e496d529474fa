package dashboard

import (
	"math"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

// showContext is about the agent on the screen, which may be a child.
func (d *dashboard) showContext(string) {
	showLater(d, title("context"), with(d.Client.Context, d.chat.shown.ID), func(p *pager, window client.Context) {
		var page view.Stack
		var source strings.Builder
		for _, section := range display.ContextReport(window, true) {
			rows := plainRows(section.Rows)
			page = append(page, view.Wrapped(nil), view.Prose(section.Heading, styled.Plain),
				view.Layout(func(width int) []styled.Line { return styled.Table(rows, width, false) }))
			source.WriteString(section.Heading + "\n")
			for _, line := range styled.Table(rows, math.MaxInt32, false) {
				source.WriteString(line.String() + "\n")
			}
		}
		p.content, p.source = page[1:], source.String()
	})
}

func plainRows(cells [][]string) [][]styled.Line {
	rows := make([][]styled.Line, len(cells))
	for i, row := range cells {
		for _, cell := range row {
			rows[i] = append(rows[i], styled.Of(styled.Faint, cell))
		}
	}
	return rows
}
