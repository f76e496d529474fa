// Package text makes text from users, models and commands safe to show and
// bounded in size.
package text

import (
	"strings"
	"unicode/utf8"
)

type escapeState int

const (
	plain        escapeState = iota
	afterEscape              // ESC, and any intermediate bytes
	inControl                // ESC [ up to a final byte
	inString                 // ESC ], P, X, ^ or _, up to BEL or ESC \
	maxEscapeLen = 4096      // an unterminated sequence must not swallow all that follows
)

// Cleaner turns a stream of bytes into valid UTF-8 with no escape sequences and
// no control characters but tab and line feed, however the stream is split. The
// zero Cleaner is ready to use.
type Cleaner struct {
	state    escapeState
	length   int    // of the sequence so far
	partial  []byte // the start of a character
	returned bool   // a carriage return is pending
}

// Clean returns what the next piece of the stream adds to the text.
func (c *Cleaner) Clean(piece []byte) string {
	if len(c.partial) > 0 {
		piece, c.partial = append(c.partial, piece...), nil
	}
	var out strings.Builder
	out.Grow(len(piece))
	for len(piece) > 0 {
		if !utf8.FullRune(piece) {
			c.partial = append(c.partial, piece...)
			break
		}
		r, size := utf8.DecodeRune(piece)
		piece = piece[size:]
		if c.state == plain || !c.skip(r) {
			c.emit(&out, r)
		}
	}
	return out.String()
}

// Flush returns what the end of the stream adds.
func (c *Cleaner) Flush() string {
	cut := len(c.partial) > 0
	*c = Cleaner{}
	if cut {
		return string(utf8.RuneError)
	}
	return ""
}

func (c *Cleaner) emit(out *strings.Builder, r rune) {
	switch {
	case r == '\x1b':
		c.state, c.length = afterEscape, 0
	case r == '\r':
		c.returned = true
	case isControl(r):
	default:
		if c.returned && r != '\n' {
			out.WriteByte('\n') // a progress bar's redraws become lines
		}
		c.returned = false
		out.WriteRune(r)
	}
}

// skip reports whether r belongs to the current escape sequence.
func (c *Cleaner) skip(r rune) bool {
	c.length++
	switch {
	case r == '\x1b':
		c.state, c.length = afterEscape, 0
	case r == '\n' || c.length > maxEscapeLen || c.state != inString && r > '~':
		c.state = plain
		return false
	case c.state == inString:
		if r == '\a' {
			c.state = plain
		}
	case c.state == inControl:
		if r >= '@' {
			c.state = plain
		}
	case c.length == 1 && r == '[':
		c.state = inControl
	case c.length == 1 && strings.ContainsRune("]PX^_", r):
		c.state = inString
	case r >= '0':
		c.state = plain
	}
	return true
}

func isControl(r rune) bool {
	return r < ' ' && r != '\n' && r != '\t' || r >= 0x7f && r <= 0x9f
}

// Clean applies a [Cleaner] to a complete text.
func Clean(text string) string {
	if utf8.ValidString(text) && strings.IndexFunc(text, isControl) < 0 {
		return text
	}
	var cleaner Cleaner
	return cleaner.Clean([]byte(text)) + cleaner.Flush()
}
