package styled

import (
	"fmt"
	"strings"

	"github.com/yuin/goldmark/ast"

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
	case *ast.Paragraph:
		if lines, ok := withTable(d.Raw(node), width); ok {
			return lines
		}
	}
	return Wrap(d.inline(nil, node, Plain), width)
}

func codeBlock(code, language string, width int) []Line {
	bar := Of(Faint, "│ ")
	if language == "diff" || language == "patch" {
		var lines []Line
		for line := range strings.SplitSeq(code, "\n") {
			lines = append(lines, Fold(Of(diffTone(line), line), width-2)...)
		}
		return Hang(bar, bar, lines)
	}
	return Hang(bar, bar, Fold(Highlight(code, language), width-2))
}

func (d document) list(list *ast.List, width int) (lines []Line) {
	number := list.Start
	for item := list.FirstChild(); item != nil; item, number = item.NextSibling(), number+1 {
		marker := Of(Faint, "• ")
		if list.IsOrdered() {
			marker = Of(Faint, fmt.Sprintf("%d. ", number))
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

// inlineMarkdown styles text that holds no blocks.
func inlineMarkdown(written string, style Style) Line {
	source, root := markdown.ParseInline(written)
	return document{source}.inline(nil, root, style)
}

func (d document) inline(line Line, parent ast.Node, style Style) Line {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Text:
			line = line.Add(style, d.Text(node))
		case *ast.CodeSpan:
			line = d.inline(line, node, style.in(Info))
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
		default:
			line = d.inline(line, node, style)
		}
	}
	return line
}
