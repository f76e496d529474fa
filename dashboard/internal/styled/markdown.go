package styled

import (
	"fmt"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"

	"github.com/kamaji/kamaji/client/markdown"
)

// document is the source that a parsed tree points into.
type document struct{ markdown.Source }

// Markdown lays out a text. HTML in it is shown as it was written.
func Markdown(written string, width int) []Line {
	source, root := markdown.Parse(written)
	return document{source}.blocks(root, width, true)
}

// CodeBlocks returns the source of each block of code in a text.
func CodeBlocks(written string) (blocks []string) {
	source, root := markdown.Parse(written)
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) { // it never fails
		if kind := node.Kind(); entering && (kind == ast.KindFencedCodeBlock || kind == ast.KindCodeBlock) {
			blocks = append(blocks, source.Raw(node))
		}
		return ast.WalkContinue, nil
	})
	return blocks
}

func (d document) blocks(parent ast.Node, width int, spaced bool) (lines []Line) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if spaced && len(lines) > 0 {
			lines = append(lines, nil)
		}
		lines = append(lines, d.block(node, width)...)
	}
	return lines
}

func (d document) block(node ast.Node, width int) []Line {
	switch node := node.(type) {
	case *ast.Heading:
		return Wrap(d.inline(nil, node, Accent|Bold), width)
	case *ast.FencedCodeBlock:
		return codeBlock(d.Raw(node), string(node.Language(d.Source)), width)
	case *ast.CodeBlock:
		return codeBlock(d.Raw(node), "", width)
	case *ast.HTMLBlock:
		return Wrap(Of(Plain, d.Raw(node)), width)
	case *ast.Blockquote:
		bar := Of(Faint, "┃ ")
		return Hang(bar, bar, d.blocks(node, width-2, true))
	case *ast.List:
		return d.list(node, width)
	case *ast.ThematicBreak:
		return []Line{Meter(0, width, Faint)}
	case *gfm.Table:
		return d.table(node, width)
	}
	return Wrap(d.inline(nil, node, Plain), width)
}

func codeBlock(code, language string, width int) []Line {
	bar := Of(Faint, "│ ")
	return Hang(bar, bar, Fold(Highlight(code, language), width-2))
}

func (d document) list(list *ast.List, width int) (lines []Line) {
	number := list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		marker := Of(Faint, "• ")
		if list.IsOrdered() {
			marker = Of(Faint, fmt.Sprintf("%d. ", number))
			number++
		}
		if !list.IsTight && len(lines) > 0 {
			lines = append(lines, nil)
		}
		body := d.blocks(item, width-marker.Width(), !list.IsTight)
		if len(body) == 0 {
			body = []Line{nil}
		}
		lines = append(lines, Hang(marker, Spaces(marker.Width()), body)...)
	}
	return lines
}

func (d document) table(table *gfm.Table, width int) []Line {
	var rows [][]Line
	style := Bold // for the header
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []Line
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			cells = append(cells, d.inline(nil, cell, style))
		}
		rows = append(rows, cells)
		style = Plain
	}
	return alignedTable(rows, table.Alignments, width, true)
}

func (d document) inline(line Line, parent ast.Node, style Style) Line {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Text:
			line = line.Add(style, d.Text(node))
		case *ast.CodeSpan:
			line = d.inline(line, node, style.withTone(Info))
		case *ast.Emphasis:
			line = d.inline(line, node, style|[]Style{Italic, Bold}[node.Level-1])
		case *ast.Link:
			line = d.inline(line, node, style|Underline).Add(Faint, " ("+string(node.Destination)+")")
		case *ast.Image:
			line = d.inline(line, node, style).Add(Faint, " ("+string(node.Destination)+")")
		case *ast.AutoLink:
			line = line.Add(style|Underline, string(node.Label(d.Source)))
		case *ast.RawHTML:
			line = line.Add(style, string(node.Segments.Value(d.Source)))
		case *gfm.Strikethrough:
			line = d.inline(line, node, style.withTone(Faint)|Strike) // faint too, since some terminals cannot strike
		case *gfm.TaskCheckBox:
			line = line.Add(style, map[bool]string{false: "☐ ", true: "☑ "}[node.IsChecked])
		default:
			line = d.inline(line, node, style)
		}
	}
	return line
}
