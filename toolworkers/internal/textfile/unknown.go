package textfile

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// In ISO 2022, pairs of ASCII bytes stand for other characters between these.
const (
	toMultibyte, toKatakana, toSingleByte = "\x1b$", "\x1b(I", "\x1b("
	shiftOut, shiftIn                     = '\x0e', '\x0f'
)

// shieldBase starts 256 characters of a private-use plane, one for each byte.
const shieldBase = 0x10fe00

// Shield replaces each byte of an Unknown text that may be part of a character
// above ASCII with a private-use character. What is left is ASCII in every encoding,
// so ASCII that matches the result splits no character.
func Shield(text string) string {
	var out strings.Builder
	shifted, afterHigh := false, false
	for i := range len(text) {
		b, rest := text[i], text[i:]
		switch {
		case b == shiftOut, strings.HasPrefix(rest, toMultibyte), strings.HasPrefix(rest, toKatakana):
			shifted = true
		case b == '\n':
			shifted = false
		}
		// The trail bytes of Shift-JIS, GBK, GB 18030 and Big5 start at "0".
		if shifted || b >= utf8.RuneSelf || afterHigh && b >= '0' {
			out.WriteRune(shieldBase + rune(b))
		} else {
			out.WriteByte(b)
		}
		afterHigh = b >= utf8.RuneSelf
		if b == shiftIn || b != 'I' && strings.HasSuffix(text[:i], toSingleByte) {
			shifted = false
		}
	}
	return out.String()
}

// Unshield undoes [Shield]. It fails if characters above ASCII were added since.
func Unshield(shielded string) (string, bool) {
	text := make([]byte, 0, len(shielded))
	for _, r := range shielded {
		switch {
		case r < utf8.RuneSelf:
			text = append(text, byte(r))
		case r >= shieldBase && r <= shieldBase+0xff:
			text = append(text, byte(r-shieldBase))
		default:
			return "", false
		}
	}
	return string(text), true
}

// sampleLength is how many bytes of an unknown encoding a reader is shown.
const sampleLength = 24

// Sample shows the first bytes of a text that are not ASCII, from which a reader may
// tell the encoding.
func Sample(text []byte) string {
	for i, b := range text {
		if b >= utf8.RuneSelf || b == toMultibyte[0] {
			return fmt.Sprintf("% x", text[i:min(len(text), i+sampleLength)])
		}
	}
	return ""
}
