package styled

import (
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// Cluster returns the first grapheme cluster of a text, and its width in columns.
func Cluster(content string) (cluster string, width int) {
	if content[0] >= ' ' && content[0] < utf8.RuneSelf-1 && (len(content) == 1 || content[1] < utf8.RuneSelf) {
		return content[:1], 1
	}
	cluster, _, width, _ = uniseg.FirstGraphemeClusterInString(content, -1)
	return cluster, width
}

// Width is the number of columns that a text takes.
func Width(content string) (total int) {
	for content != "" {
		cluster, width := Cluster(content)
		content = content[len(cluster):]
		total += width
	}
	return total
}

// fit returns how many bytes of a text fit on a row, and how many of those come
// before the last place where prose may break.
func fit(content string, width int) (end, soft int) {
	for end < len(content) && content[end] != '\n' {
		cluster, columns := Cluster(content[end:])
		if cluster == " " || columns > 1 {
			soft = end
		}
		width -= columns
		if width < 0 {
			break
		}
		end += len(cluster)
	}
	return end, soft
}

// Wrap breaks a line of prose between words.
func Wrap(l Line, width int) []Line { return split(l, width, true) }

// Fold breaks a line of code at the edge, and keeps every space.
func Fold(l Line, width int) []Line { return split(l, width, false) }

func split(l Line, width int, words bool) []Line {
	var rows []Line
	for rest, spans := l.String(), (cursor{rest: l}); ; {
		end, soft := fit(rest, max(width, 2))
		if end == len(rest) {
			return append(rows, spans.take(end))
		}
		skip := 0
		switch {
		case rest[end] == '\n':
			skip = 1
		case end == 0: // one character is wider than the row
			cluster, _ := Cluster(rest)
			end = len(cluster)
		case words && soft > 0:
			end = soft
			skip = len(rest[end:]) - len(strings.TrimLeft(rest[end:], " "))
		}
		rows = append(rows, spans.take(end))
		if end+skip == len(rest) && rest[len(rest)-1] != '\n' {
			return rows
		}
		spans.take(skip)
		rest = rest[end+skip:]
	}
}

// cursor hands out a line's spans a number of bytes at a time.
type cursor struct {
	rest Line
	used int // bytes of the first span
}

func (c *cursor) take(bytes int) (taken Line) {
	for bytes > 0 {
		span := c.rest[0]
		n := min(bytes, len(span.Text)-c.used)
		taken = append(taken, Span{span.Text[c.used : c.used+n], span.Style})
		bytes -= n
		c.used += n
		if c.used == len(span.Text) {
			c.rest, c.used = c.rest[1:], 0
		}
	}
	return taken
}
