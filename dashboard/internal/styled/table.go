package styled

import (
	"slices"

	gfm "github.com/yuin/goldmark/extension/ast"
)

const columnGap = 2

// Table aligns cells in columns. When they do not fit, the widest wrap.
func Table(rows [][]Line, width int, header bool) []Line {
	return alignedTable(rows, nil, width, header)
}

func alignedTable(rows [][]Line, alignments []gfm.Alignment, width int, header bool) (lines []Line) {
	widths := columnWidths(rows, width)
	alignments = slices.Concat(alignments, make([]gfm.Alignment, len(widths)))
	for i, row := range rows {
		lines = append(lines, tableRow(row, widths, alignments)...)
		if header && i == 0 {
			var rules []Line
			for _, column := range widths {
				rules = append(rules, Meter(0, column, Faint))
			}
			lines = append(lines, tableRow(rules, widths, alignments)...)
		}
	}
	return lines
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

func tableRow(cells []Line, widths []int, alignments []gfm.Alignment) (lines []Line) {
	margin := 0
	for i, cell := range cells {
		for row, piece := range Wrap(cell, widths[i]) {
			if row == len(lines) {
				lines = append(lines, nil)
			}
			indent := 0
			switch free := max(widths[i]-piece.Width(), 0); alignments[i] {
			case gfm.AlignRight:
				indent = free
			case gfm.AlignCenter:
				indent = free / 2
			}
			lines[row] = Join(lines[row].Pad(margin+indent), piece)
		}
		margin += widths[i] + columnGap
	}
	return lines
}
