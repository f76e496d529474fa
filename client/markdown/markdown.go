// Package markdown parses what a model writes, for a front end to lay out.
package markdown

import (
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// The parsers know no link definitions, so `[name]: value` is shown as it was
// written. They use none of goldmark's extensions either, because importing those
// compiles regular expressions at the start of every command.
var (
	blockParser  = newParser(parser.DefaultBlockParsers)
	inlineParser = newParser(func() []util.PrioritizedValue {
		return []util.PrioritizedValue{util.Prioritized(parser.NewParagraphParser(), 0)}
	})
)

func newParser(blocks func() []util.PrioritizedValue) func() parser.Parser {
	return sync.OnceValue(func() parser.Parser {
		return parser.NewParser(parser.WithBlockParsers(blocks()...), parser.WithInlineParsers(parser.DefaultInlineParsers()...))
	})
}

// Source is the text that a parsed tree points into.
type Source []byte

// Parse reads a text.
func Parse(markdown string) (Source, ast.Node) { return parse(markdown, blockParser()) }

// ParseInline reads a text that holds no blocks but paragraphs.
func ParseInline(markdown string) (Source, ast.Node) { return parse(markdown, inlineParser()) }

func parse(markdown string, p parser.Parser) (Source, ast.Node) {
	source := Source(markdown)
	return source, p.Parse(text.NewReader(source))
}

// Raw returns a block as it was written.
func (s Source) Raw(node ast.Node) string {
	raw := string(node.Lines().Value(s))
	if html, ok := node.(*ast.HTMLBlock); ok && html.HasClosure() {
		raw += string(html.ClosureLine.Value(s))
	}
	return strings.TrimSuffix(raw, "\n")
}

// Text keeps a single line break, as people expect of a chat.
func (s Source) Text(node *ast.Text) string {
	value := node.Value(s)
	if !node.IsRaw() {
		value = util.UnescapePunctuations(util.ResolveEntityNames(value))
	}
	if node.SoftLineBreak() || node.HardLineBreak() {
		return string(value) + "\n"
	}
	return string(value)
}

// Table cuts a paragraph that ends in a table into the text before that and its
// rows, of which the first is the heading. Any other paragraph has no rows.
func Table(paragraph string) (before string, rows [][]string) {
	lines := strings.Split(paragraph, "\n")
	rule := slices.IndexFunc(lines, func(line string) bool {
		return strings.Contains(line, "|") && strings.Contains(line, "-") && strings.Trim(line, "|-: ") == ""
	})
	if rule < 1 {
		return paragraph, nil
	}
	for _, line := range slices.Concat(lines[rule-1:rule], lines[rule+1:]) {
		rows = append(rows, cells(line))
	}
	return strings.Join(lines[:rule-1], "\n"), rows
}

func cells(row string) (cells []string) {
	const escapedBar = "\x00"
	row = strings.ReplaceAll(strings.TrimSpace(row), `\|`, escapedBar)
	for cell := range strings.SplitSeq(strings.TrimSuffix(strings.TrimPrefix(row, "|"), "|"), "|") {
		cells = append(cells, strings.ReplaceAll(strings.TrimSpace(cell), escapedBar, "|"))
	}
	return cells
}
