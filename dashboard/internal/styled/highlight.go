package styled

import (
	"strings"
	"unicode/utf8"

	"github.com/kamaji/kamaji/internal/text"
)

// Highlight colours the comments, strings, numbers, keywords and calls in code.
// It is one pass with no regular expressions, so it can run on every frame of a
// reply that is being written. An unknown language stays plain.
func Highlight(code, language string) Line {
	lang, known := languages()[strings.ToLower(language)]
	if !known {
		return Of(Plain, code)
	}
	code = text.Clean(code)
	var line Line
	plain := 0
	for at := 0; at < len(code); {
		length, style := lang.token(code, at)
		if style != Plain {
			line, plain = line.Add(Plain, code[plain:at]).Add(style, code[at:at+length]), at+length
		}
		at += length
	}
	return line.Add(Plain, code[plain:])
}

func (l *language) token(code string, at int) (length int, style Style) {
	rest := code[at:]
	if isWordByte(rest[0]) {
		return l.word(rest)
	}
	if l.blockOpen != "" && strings.HasPrefix(rest, l.blockOpen) {
		return through(rest, len(l.blockOpen), l.blockClose), Faint | Italic
	}
	// A # inside a word, as in $# or a URL, starts no comment.
	if l.comment != "" && strings.HasPrefix(rest, l.comment) && (l.comment != "#" || at == 0 || code[at-1] <= ' ') {
		line, _, _ := strings.Cut(rest, "\n")
		return len(line), Faint | Italic
	}
	if l.longQuote != "" && strings.HasPrefix(rest, l.longQuote) {
		return through(rest, len(l.longQuote), l.longQuote), Literal
	}
	if strings.IndexByte(l.quotes, rest[0]) >= 0 {
		length = quoted(rest)
		if length > 0 && l.keys && strings.HasPrefix(rest[length:], ":") {
			return length, Info
		} else if length > 0 {
			return length, Literal
		}
	}
	return 1, Plain
}

func (l *language) word(rest string) (length int, style Style) {
	for length < len(rest) && isWordByte(rest[length]) {
		length++
	}
	word := rest[:length]
	if l.anyCase {
		word = strings.ToLower(word)
	}
	switch {
	case word[0] >= '0' && word[0] <= '9':
		return length, Warn
	case l.keywords[word]:
		return length, Keyword
	case strings.HasPrefix(rest[length:], "("), l.keys && strings.HasPrefix(rest[length:], ":"):
		return length, Info
	}
	return length, Plain
}

func isWordByte(b byte) bool {
	return b == '_' || b >= utf8.RuneSelf || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

// through returns the length up to and including a closing mark, or all of it.
func through(rest string, from int, closing string) int {
	if at := strings.Index(rest[from:], closing); at >= 0 {
		return from + at + len(closing)
	}
	return len(rest)
}

// quoted returns the length of a string that closes on its line, or else zero.
func quoted(rest string) int {
	for at := 1; at < len(rest) && rest[at] != '\n'; at++ {
		switch rest[at] {
		case '\\':
			at++
		case rest[0]:
			return at + 1
		}
	}
	return 0
}
