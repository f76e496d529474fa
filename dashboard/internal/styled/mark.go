package styled

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Lower folds the case of UTF-8 text, and keeps each character at its offset.
func Lower(content string) string {
	return strings.Map(func(r rune) rune {
		if lower := unicode.ToLower(r); utf8.RuneLen(lower) == utf8.RuneLen(r) {
			return lower
		}
		return r
	}, content)
}

// Mark gives a style to each occurrence of a text, which [Lower] has folded.
func (l Line) Mark(query string, style Style) (marked Line) {
	rest := Lower(l.String())
	if query == "" || !strings.Contains(rest, query) {
		return l
	}
	inside := 0 // bytes of an occurrence that are still to come
	for _, span := range l {
		for content := span.Text; content != ""; {
			next, size := span.Style, len(content)
			if at := strings.Index(rest, query); inside == 0 && at == 0 {
				inside = len(query)
			} else if inside == 0 && at > 0 {
				size = min(size, at)
			}
			if inside > 0 {
				next, size = style, min(size, inside)
				inside -= size
			}
			marked = append(marked, Span{Text: content[:size], Style: next})
			content, rest = content[size:], rest[size:]
		}
	}
	return marked
}

// Source returns a row's text, for a search.
func (d Diff) Source(i int) string { return d.Rows[i].Text }
