package styled

import (
	"slices"

	"github.com/kamaji/kamaji/client/markdown"
)

const columnGap = 2

// Table aligns cells in columns. When they do not fit, the widest wrap.
func Table(rows [][]Line, width int, headed bool) (lines []Line) {
	widths := columnWidths(rows, width)
	for i, row := range rows {
		lines = append(lines, tableRow(row, widths)...)
		if headed && i == 0 {
			var rules []Line
			for _, column := range widths {
				rules = append(rules, Meter(0, column, Faint))
			}
			lines = append(lines, tableRow(rules, widths)...)
		}
	}
	return lines
}

// withTable lays out a paragraph that ends in a Markdown table, if it is one.
func withTable(paragraph string, width int) (lines []Line, ok bool) {
	before, written := markdown.Table(paragraph)
	if written == nil {
		return nil, false
	}
	if before != "" {
		lines = Wrap(inlineMarkdown(before, Plain), width)
	}
	rows, style := make([][]Line, len(written)), Bold
	for i, row := range written {
		for _, cell := range row {
			rows[i] = append(rows[i], inlineMarkdown(cell, style))
		}
		style = Plain
	}
	return append(lines, Table(rows, width, true)...), true
}

func columnWidths(rows [][]Line, room int) (widths []int) {
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], min(cell.Width(), room))
		}
	}
	total := -columnGap
	for _, width := range widths {
		total += width + columnGap
	}
	for ; total > room && len(widths) > 0 && slices.Max(widths) > 2; total-- {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	return widths
}

func tableRow(cells []Line, widths []int) (lines []Line) {
	margin := 0
	for i, cell := range cells {
		for row, piece := range Wrap(cell, widths[i]) {
			if row == len(lines) {
				lines = append(lines, nil)
			}
			lines[row] = Join(lines[row].Pad(margin), piece)
		}
		margin += widths[i] + columnGap
	}
	return lines
}
