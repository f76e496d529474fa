// Package textfile reads text files of any size, and encodes their text back into
// exactly the original bytes. It never guesses an encoding.
package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// Encoding is how a file's text is stored. Its value is its display name.
type Encoding string

// The encodings that can be detected from content. [Named] gives the others.
const (
	UTF8    Encoding = "UTF-8"
	UTF8BOM Encoding = "UTF-8 with a byte-order mark" // invalid bytes are kept in its text
	UTF16LE Encoding = "UTF-16LE"                     // with a mark
	UTF16BE Encoding = "UTF-16BE"                     // with a mark
	Unknown Encoding = "unknown (not UTF-8)"          // its text is its bytes
	Binary  Encoding = "binary"
	PDF     Encoding = "PDF"
)

// PDFAdvice says how to read a PDF.
const PDFAdvice = "a command such as `pdftotext -layout FILE -` gives its text"

// sniffLength is how far git too looks for the NUL that makes a file binary.
const sniffLength = 8000

// Sniff looks only at a file's start, so it cannot tell Unknown from UTF8.
func Sniff(head []byte) Encoding {
	head = head[:min(len(head), sniffLength)]
	for _, wide := range []Encoding{UTF16LE, UTF16BE} {
		if bytes.HasPrefix(head, wide.BOM()) {
			for ; len(head) > 1; head = head[2:] {
				if head[0]|head[1] == 0 {
					return Binary
				}
			}
			return wide
		}
	}
	switch {
	case bytes.HasPrefix(bytes.TrimLeft(head, "\ufeff \t\r\n"), []byte("%PDF-")):
		return PDF
	case bytes.IndexByte(head, 0) >= 0:
		return Binary
	case bytes.HasPrefix(head, UTF8BOM.BOM()):
		return UTF8BOM
	}
	return UTF8
}

// IsUTF8 reports whether text is valid UTF-8, and not ISO 2022, whose bytes would
// all pass for ASCII.
func IsUTF8(text []byte) bool {
	return utf8.Valid(text) && !bytes.Contains(text, []byte(toMultibyte))
}

// webNames maps Python's and iconv's names to those that htmlindex knows.
var webNames = map[string]string{
	"utf16le": "utf-16le", "utf16be": "utf-16be", "cp932": "shift_jis", "shiftjis": "shift_jis", "cp936": "gbk",
	"cp949": "euc-kr", "euckr": "euc-kr", "cp950": "big5", "iso2022jp": "iso-2022-jp",
}

// Named returns the encoding that a caller names, in the spelling of the web, Python
// or iconv. It is "" for no name.
func Named(name string) (Encoding, error) {
	lower := strings.ToLower(strings.TrimSpace(name))
	switch short := strings.NewReplacer("-", "", "_", "", " ", "").Replace(lower); short {
	case "":
		return "", nil
	case "utf8", "ascii", "usascii":
		return UTF8, nil
	case "utf8sig", "utf8bom":
		return UTF8BOM, nil
	case "utf16":
		return UTF16LE, nil
	case "latin1", "iso88591", "cp437", "cp850":
		return Encoding(strings.Replace(short, "iso8859", "latin", 1)), nil
	default:
		lower = cmp.Or(webNames[short], lower)
	}
	for _, spelling := range []string{lower, strings.ReplaceAll(lower, "_", "-")} {
		if codec, err := htmlindex.Get(spelling); err == nil && codec != encoding.Replacement {
			canonical, err := htmlindex.Name(codec)
			return Encoding(canonical), err
		}
	}
	return "", fmt.Errorf("there is no encoding %.40q; name one such as shift_jis, gbk, euc-kr, windows-1251, windows-1252 or utf-16le",
		name)
}

// codec returns nil for an encoding whose text is its bytes.
func (e Encoding) codec() encoding.Encoding {
	switch e {
	case "", UTF8, UTF8BOM, Unknown, Binary, PDF:
		return nil
	case UTF16LE:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case UTF16BE:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case "latin1": // htmlindex would give Windows-1252
		return charmap.ISO8859_1
	case "cp437":
		return charmap.CodePage437
	case "cp850":
		return charmap.CodePage850
	}
	codec, _ := htmlindex.Get(string(e)) // Named has found it
	return codec
}

// BOM returns the encoding's byte-order mark, or nil.
func (e Encoding) BOM() []byte {
	switch e {
	case UTF8BOM:
		return []byte{0xef, 0xbb, 0xbf}
	case UTF16LE:
		return []byte{0xff, 0xfe}
	case UTF16BE:
		return []byte{0xfe, 0xff}
	}
	return nil
}

// IsText reports whether a file of this encoding has text.
func (e Encoding) IsText() bool { return e != Binary && e != PDF }

// resolve chooses between the sniffed encoding and one that the caller named. A byte-order
// mark wins over a name, and only UTF-16 can turn a file with NULs into text.
func (e Encoding) resolve(named Encoding) Encoding {
	noBOM := named.codec() != nil && named.BOM() == nil
	if noBOM && (e == UTF8 || e == Binary && strings.HasPrefix(string(named), "utf-16")) {
		return named
	}
	return e
}

// Decode returns a file's text, without its byte-order mark. [Encoding.BOM] and
// [Encoding.Encode] restore the content exactly; content that would not round-trip is
// Binary, and its text is its bytes.
func Decode(content []byte) (string, Encoding) {
	found := Sniff(content)
	body := content[len(found.BOM()):]
	if found == UTF8 && !IsUTF8(body) {
		found = Unknown
		if bytes.IndexByte(body, 0) >= 0 {
			found = Binary
		}
	}
	if text, exact := found.decode(body); exact {
		return text, found
	}
	return string(content), Binary
}

// DecodeAs is [Decode] for a file whose encoding the caller may have named. It fails
// if the content is not in that encoding.
func DecodeAs(content []byte, named Encoding) (string, Encoding, error) {
	if len(content) == 0 && named != "" {
		return "", named, nil
	}
	if Sniff(content).resolve(named) == named && named.codec() != nil && named.BOM() == nil {
		if text, exact := named.decode(content); exact {
			return text, named, nil
		}
		return "", "", wrongEncoding(named)
	}
	text, found := Decode(content)
	switch {
	case found == Unknown && named == UTF8 && mostlyUTF8(text):
		return text, UTF8, nil
	case named == UTF16LE && (found == Unknown || found == Binary):
		return "", "", errors.New("it has no byte-order mark, so name its encoding as utf-16le or utf-16be")
	case found == Unknown && named != "" && named != Unknown:
		return "", "", wrongEncoding(named)
	}
	return text, found, nil
}

func wrongEncoding(named Encoding) error {
	return fmt.Errorf("it is not valid %s, or would not keep its bytes in it; name the encoding that it is in", named)
}

// mostlyUTF8 reports whether a text has no more invalid bytes than valid non-ASCII characters.
func mostlyUTF8(text string) bool {
	balance := 0
	for _, r := range text {
		if r == utf8.RuneError {
			balance--
		} else if r >= utf8.RuneSelf {
			balance++
		}
	}
	return balance >= 0 && !strings.Contains(text, toMultibyte)
}

func (e Encoding) decode(body []byte) (text string, exact bool) {
	if e.codec() == nil {
		return string(body), true
	}
	decoded, _ := e.codec().NewDecoder().Bytes(body) // a failure shows in the comparison
	again, err := e.Encode(string(decoded))
	return string(decoded), err == nil && bytes.Equal(again, body)
}

// Encode returns text as bytes, with no mark.
func (e Encoding) Encode(text string) ([]byte, error) {
	codec := e.codec()
	if codec == nil {
		return []byte(text), nil
	}
	encoded, err := codec.NewEncoder().Bytes([]byte(text))
	if err == nil {
		return encoded, nil
	}
	for _, r := range text {
		if _, err := codec.NewEncoder().String(string(r)); err != nil {
			return nil, fmt.Errorf("its encoding, %s, has no %q; leave that out, or convert the file first with iconv", e, r)
		}
	}
	return nil, err
}

// In ISO 2022, pairs of ASCII bytes stand for other characters between these.
const (
	toMultibyte, toKatakana, toSingleByte = "\x1b$", "\x1b(I", "\x1b("
	shiftOut, shiftIn                     = '\x0e', '\x0f'
)

// escapeBase starts 256 characters of a private-use plane, one for each byte.
const escapeBase = 0x10fe00

// Escape replaces each byte of an Unknown text that may be part of a character
// above ASCII with a private-use character. What is left is ASCII in every encoding,
// so ASCII that matches the result splits no character.
func Escape(text string) string {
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
			out.WriteRune(escapeBase + rune(b))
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

// Unescape undoes [Escape]. It fails if characters above ASCII were added since.
func Unescape(escaped string) (string, bool) {
	text := make([]byte, 0, len(escaped))
	for _, r := range escaped {
		switch {
		case r < utf8.RuneSelf:
			text = append(text, byte(r))
		case r >= escapeBase && r <= escapeBase+0xff:
			text = append(text, byte(r-escapeBase))
		default:
			return "", false
		}
	}
	return string(text), true
}

// Sample shows the first bytes of a text that are not ASCII, from which a reader may
// tell the encoding.
func Sample(text []byte) string {
	const sampleLength = 24
	for i, b := range text {
		if b >= utf8.RuneSelf || b == toMultibyte[0] {
			return fmt.Sprintf("% x", text[i:min(len(text), i+sampleLength)])
		}
	}
	return ""
}
