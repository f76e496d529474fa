package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Head returns at most the first limit bytes, cut at a character boundary.
func Head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:max(limit, 0)]
}

// Tail returns at most the last limit bytes, cut at a character boundary.
func Tail(text string, limit int) string {
	start := min(max(len(text)-limit, 0), len(text))
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// Clip keeps about limit bytes, from the start and the end, and says how much is
// left out between them.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	head, tail := Head(text, limit/2), Tail(text, limit/2)
	return fmt.Sprintf("%s\n[... %d bytes left out ...]\n%s", head, len(text)-len(head)-len(tail), tail)
}

// OneLine returns clean text on one line of at most limit characters.
func OneLine(text string, limit int) string {
	line := strings.Join(strings.Fields(Clean(Head(text, 16*limit))), " ")
	if utf8.RuneCountInString(line) > limit {
		return string([]rune(line)[:limit-1]) + "…"
	}
	return line
}

// Visible escapes the characters that a terminal would act on or hide. Unlike [Clean] it drops nothing,
// so use it for text that a person must approve.
func Visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if isControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
