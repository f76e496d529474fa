package page

import (
	"fmt"
	"html"
	"strings"

	"github.com/yuin/goldmark/ast"

	"github.com/kamaji/kamaji/client/markdown"
	"github.com/kamaji/kamaji/internal/text"
)

// prose renders Markdown with no attribute of the writer's choosing. HTML is shown
// as it was typed, and a link or an image as its words and its address.
func prose(written string) string {
	source, root := markdown.Parse(text.Clean(written))
	w := proseWriter{source, &strings.Builder{}}
	w.children(root)
	return w.out.String()
}

type proseWriter struct {
	source markdown.Source
	out    *strings.Builder
}

func (w proseWriter) children(parent ast.Node) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		w.node(node)
	}
}

func (w proseWriter) text(content string) { w.out.WriteString(html.EscapeString(content)) }

func (w proseWriter) element(tag string, content func()) {
	name, _, _ := strings.Cut(tag, " ")
	w.out.WriteString("<" + tag + ">")
	content()
	w.out.WriteString("</" + name + ">")
}

func (w proseWriter) node(node ast.Node) {
	inside := func() { w.children(node) }
	raw := func() { w.text(w.source.Raw(node)) }
	switch node := node.(type) {
	case *ast.Text:
		w.text(w.source.Text(node))
	case *ast.Paragraph:
		w.paragraph(node)
	case *ast.Heading:
		w.element(fmt.Sprint("h", min(node.Level+2, 6)), inside) // below the page's own
	case *ast.FencedCodeBlock, *ast.CodeBlock:
		w.element("pre", func() { w.element("code", raw) })
	case *ast.HTMLBlock:
		w.element("p", raw)
	case *ast.Blockquote:
		w.element("blockquote", inside)
	case *ast.List:
		if node.IsOrdered() {
			w.element(fmt.Sprintf(`ol start="%d"`, node.Start), inside)
		} else {
			w.element("ul", inside)
		}
	case *ast.ListItem:
		w.element("li", inside)
	case *ast.ThematicBreak:
		w.out.WriteString("<hr>")
	case *ast.CodeSpan:
		w.element("code", inside)
	case *ast.Emphasis:
		w.element([]string{"em", "strong"}[node.Level-1], inside)
	case *ast.Link:
		w.addressed(node, node.Destination)
	case *ast.Image:
		w.addressed(node, node.Destination)
	case *ast.AutoLink:
		w.text(string(node.Label(w.source)))
	case *ast.RawHTML:
		w.text(string(node.Segments.Value(w.source)))
	default:
		inside()
	}
}

func (w proseWriter) addressed(node ast.Node, address []byte) {
	w.children(node)
	w.element("small", func() { w.text(" (" + string(address) + ")") })
}

func (w proseWriter) paragraph(node *ast.Paragraph) {
	before, rows := markdown.Table(w.source.Raw(node))
	if rows == nil {
		w.element("p", func() { w.children(node) })
		return
	}
	if before != "" {
		w.inline("p", before)
	}
	w.element("table", func() {
		cell := "th"
		for _, row := range rows {
			w.element("tr", func() {
				for _, content := range row {
					w.inline(cell, content)
				}
			})
			cell = "td"
		}
	})
}

func (w proseWriter) inline(tag, written string) {
	source, root := markdown.ParseInline(written)
	w.element(tag, func() {
		for paragraph := root.FirstChild(); paragraph != nil; paragraph = paragraph.NextSibling() {
			proseWriter{source, w.out}.children(paragraph)
		}
	})
}
