// Package textfile reads text files of any size, and turns their text back into
// the very bytes that it came from. It never guesses an encoding.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// Encoding is how a file's text is stored. Its value is its name for a reader.
type Encoding string

// The encodings that a file itself shows. [Named] gives the others.
const (
	UTF8    Encoding = "UTF-8"
	UTF8BOM Encoding = "UTF-8 with a byte-order mark" // it may have stray bytes, which its text keeps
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

// Sniff judges by a file's start, so it cannot tell Unknown from UTF8.
func Sniff(head []byte) Encoding {
	head = head[:min(len(head), sniffLength)]
	for _, wide := range []Encoding{UTF16LE, UTF16BE} {
		if bytes.HasPrefix(head, wide.Mark()) {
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
	case bytes.HasPrefix(head, UTF8BOM.Mark()):
		return UTF8BOM
	}
	return UTF8
}

// IsUTF8 reports whether text is valid UTF-8, and not ISO 2022, whose bytes would
// all pass for ASCII.
func IsUTF8(text []byte) bool {
	return utf8.Valid(text) && !bytes.Contains(text, []byte(toMultibyte))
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
	case "utf16le", "utf16be":
		lower = "utf-" + short[len("utf"):]
	case "cp932", "shiftjis":
		lower = "shift_jis"
	case "cp936":
		lower = "gbk"
	case "cp949", "euckr":
		lower = "euc-kr"
	case "cp950":
		lower = "big5"
	case "iso2022jp":
		lower = "iso-2022-jp"
	}
	for _, spelling := range []string{lower, strings.ReplaceAll(lower, "_", "-")} {
		if codec, err := htmlindex.Get(spelling); err == nil && codec != encoding.Replacement {
			canonical, err := htmlindex.Name(codec)
			return Encoding(canonical), err
		}
	}
	return "", fmt.Errorf("there is no encoding %.40q; name one such as shift_jis, gbk, euc-kr, windows-1251, windows-1252 or utf-16le", name)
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
	case "latin1": // which the web takes for Windows-1252
		return charmap.ISO8859_1
	case "cp437":
		return charmap.CodePage437
	case "cp850":
		return charmap.CodePage850
	}
	codec, _ := htmlindex.Get(string(e)) // Named has found it
	return codec
}

// Mark returns the bytes that start a file.
func (e Encoding) Mark() []byte {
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

// or returns the encoding to read a file in, given what its start shows. A mark
// outranks a name, and only UTF-16 explains NULs.
func (e Encoding) or(named Encoding) Encoding {
	unmarked := named.codec() != nil && named.Mark() == nil
	if unmarked && (e == UTF8 || e == Binary && strings.HasPrefix(string(named), "utf-16")) {
		return named
	}
	return e
}

// Decode returns a file's text, without its mark. The encoding's mark and
// [Encoding.Encode] give the content back exactly: what would not come back is
// Binary, and its text is its bytes.
func Decode(content []byte) (string, Encoding) {
	found := Sniff(content)
	body := content[len(found.Mark()):]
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
	if Sniff(content).or(named) == named && named.codec() != nil && named.Mark() == nil {
		if text, exact := named.decode(content); exact {
			return text, named, nil
		}
		return "", "", notIn(named)
	}
	text, found := Decode(content)
	switch {
	case found == Unknown && named == UTF8 && mostlyUTF8(text):
		return text, UTF8, nil
	case named == UTF16LE && (found == Unknown || found == Binary):
		return "", "", errors.New("it has no byte-order mark, so name its encoding as utf-16le or utf-16be")
	case found == Unknown && named != "" && named != Unknown:
		return "", "", notIn(named)
	}
	return text, found, nil
}

func notIn(named Encoding) error {
	return fmt.Errorf("it is not valid %s, or would not keep its bytes in it; name the encoding that it is in", named)
}

// mostlyUTF8 reports whether the invalid bytes of a text are strays among UTF-8.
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
