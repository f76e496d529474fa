package page

import (
	"fmt"
	"html"
	"strings"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"

	"github.com/kamaji/kamaji/client/markdown"
	"github.com/kamaji/kamaji/internal/text"
)

// prose renders Markdown with no attribute of the writer's choosing. HTML is shown
// as it was typed, and a link or an image as its text and its URL.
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
		w.element("p", inside)
	case *ast.Heading:
		w.element(fmt.Sprint("h", min(node.Level+2, 6)), inside) // h1 and h2 belong to the page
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
		w.link(node, node.Destination)
	case *ast.Image:
		w.link(node, node.Destination)
	case *ast.AutoLink:
		w.text(string(node.Label(w.source)))
	case *ast.RawHTML:
		w.text(string(node.Segments.Value(w.source)))
	case *gfm.Strikethrough:
		w.element("s", inside)
	case *gfm.TaskCheckBox:
		w.text(map[bool]string{false: "☐ ", true: "☑ "}[node.IsChecked])
	case *gfm.Table:
		w.element("table", inside)
	case *gfm.TableHeader, *gfm.TableRow:
		w.element("tr", inside)
	case *gfm.TableCell:
		w.element(cellTag(node), inside)
	default:
		inside()
	}
}

func (w proseWriter) link(node ast.Node, url []byte) {
	w.children(node)
	w.element("small", func() { w.text(" (" + string(url) + ")") })
}

// cellTag aligns with an attribute, because the content security policy forbids inline styles.
func cellTag(cell *gfm.TableCell) string {
	tag := "td"
	if cell.Parent().Kind() == gfm.KindTableHeader {
		tag = "th"
	}
	if cell.Alignment == gfm.AlignNone {
		return tag
	}
	return fmt.Sprintf(`%s align="%s"`, tag, cell.Alignment)
}
