package styled

import (
	"fmt"

	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/client/syntax"
	"github.com/kamaji/kamaji/internal/text"
)

// longestRow bounds the work of laying out one line of a diff, in bytes.
const longestRow = 4 << 10

var syntaxStyles = [...]Style{
	syntax.Keyword: Keyword, syntax.String: Literal, syntax.Number: Warn, syntax.Comment: Faint | Italic, syntax.Name: Info,
	syntax.Inserted: Good, syntax.Deleted: Bad, syntax.Heading: Faint,
}

// Highlight colours code, and never changes its text. An unknown language stays plain.
func Highlight(code, language string) Line {
	spans := syntax.Highlight(code, language)
	line := make(Line, 0, len(spans))
	for _, span := range spans {
		line = line.Add(syntaxStyles[span.Kind], span.Text)
	}
	return line
}

// Stat formats counts of added and removed lines.
func Stat(added, removed int) Line {
	return Of(Good, fmt.Sprintf("+%d", added)).Add(Bad, fmt.Sprintf(" -%d", removed))
}

// CodeRow lays out a line of a diff with syntax colours. A change shows in its ground, and the part
// of it that differs is underlined. A dropped line has neither.
func CodeRow(row patch.Row, language string, digits, width int, dropped bool) []Line {
	if row.Kind == patch.Note {
		return Wrap(Of(Faint, text.Visible(row.Text)), width)
	}
	var ground, tone Style
	switch {
	case dropped:
		tone = Faint
	case row.Kind == patch.Added:
		ground, tone = Inserted, Good
	case row.Kind == patch.Removed:
		ground, tone = Deleted, Bad
	}
	code := text.Head(row.Text, longestRow)
	body := Of(Plain, text.Visible(code))
	switch {
	case dropped && row.Kind == patch.Added:
		body = Of(Faint|Strike, text.Visible(code))
	case dropped:
		body = Of(Faint, text.Visible(code))
	case language != "":
		body = Highlight(text.Visible(code), language)
	}
	if len(code) < len(row.Text) {
		body = Join(body, Of(Warn, fmt.Sprintf(" … %d more bytes", len(row.Text)-len(code))))
	} else if before, differing, _ := row.Parts(); ground != 0 && differing != row.Text {
		shown := func(part string) int { return len(Of(Plain, text.Visible(part)).String()) }
		spans, from, length := cursor{rest: body}, shown(before), shown(differing)
		body = Join(spans.take(from), spans.take(length).With(Bold|Underline), spans.take(len(body.String())-from-length))
	}
	margin := Of(Faint, fmt.Sprintf("%*d ", digits, row.Number)).Add(tone, string(row.Kind)+" ")
	lines := Hang(margin, Spaces(margin.Width()), Fold(body, width-margin.Width()))
	for i, line := range lines {
		if ground != 0 {
			lines[i] = line.Pad(width).With(ground)
		}
	}
	return lines
}
