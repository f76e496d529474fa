package textfile_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
)

func TestDecode(t *testing.T) {
	for _, c := range []struct {
		content, text string
		encoding      textfile.Encoding
	}{
		{"", "", textfile.UTF8},
		{"\ufeffé", "é", textfile.UTF8BOM},
		{"\xff\xfe\xe9\x00\x3d\xd8\x00\xde", "é😀", textfile.UTF16LE},
		{"\xfe\xff\x00\xe9", "é", textfile.UTF16BE},
		{"caf\xe9 \x80\x81", "caf\xe9 \x80\x81", textfile.Unknown},
		{"\x1b$B9g\x1b(B", "\x1b$B9g\x1b(B", textfile.Unknown},
		{"\x1b(B\x1b[m", "\x1b(B\x1b[m", textfile.UTF8},
		{"é and a stray \xe9", "é and a stray \xe9", textfile.Unknown},
		{"a\x00b", "a\x00b", textfile.Binary},
		{"\xff\xfeodd", "\xff\xfeodd", textfile.Binary},
		{"\xff\xfe\x00\x00a\x00\x00\x00", "\xff\xfe\x00\x00a\x00\x00\x00", textfile.Binary},
	} {
		if text, encoding := textfile.Decode([]byte(c.content)); text != c.text || encoding != c.encoding {
			t.Errorf("Decode(%q) = %q, %s", c.content, text, encoding)
		}
	}
}

func TestEncodingsGoByTheirUsualNames(t *testing.T) {
	for want, names := range map[textfile.Encoding]string{
		"shift_jis": "Shift-JIS sjis CP932 windows-31j", "gbk": "GB2312 cp936",
		"euc-kr": "euc_kr cp949", "euc-jp": "euc_jp", "windows-1251": "cp1251",
		"latin1": "Latin-1 ISO-8859-1", "iso-8859-15": "ISO-8859-15", "iso-2022-jp": "iso2022_jp",
		"utf-16le": "UTF-16LE utf_16_le", textfile.UTF8: "utf8 UTF-8",
	} {
		for name := range strings.FieldsSeq(names) {
			if got, err := textfile.Named(name); got != want || err != nil {
				t.Errorf("%s is %q, %v", name, got, err)
			}
		}
	}
	if got, err := textfile.Named("klingon"); err == nil {
		t.Errorf("got %q", got)
	}
}

func FuzzDecodeLosesNothing(f *testing.F) {
	for _, seed := range []string{"\ufeff\ufeffa", "\xff\xfe\x00\xd8", "\xfe\xff\x00a", "\x81\x8d\x9f", "\ufffd\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		text, encoding := textfile.Decode(content)
		body, err := encoding.Encode(text)
		if again := append(encoding.BOM(), body...); err != nil || !bytes.Equal(again, content) {
			t.Fatalf("%s came back as %q, %v", encoding, again, err)
		}
		if again, ok := textfile.Unescape(textfile.Escape(string(content))); !ok || again != string(content) {
			t.Fatalf("shielded, it came back as %q", again)
		}
	})
}

// FuzzLines claims a size of 0, so that the buffer is at its smallest.
func FuzzLines(f *testing.F) {
	f.Add("one\r\n\ntwo and a good deal more than a buffer\nthree", uint8(2), uint8(5))
	f.Add("fifteen bytes..\r\nb\n", uint8(0), uint8(15))
	f.Add("a\nb\n", uint8(9), uint8(1))
	f.Fuzz(func(t *testing.T, content string, skip, limit uint8) {
		content = "x" + content
		lines, number := textfile.NewLines(t.Context(), strings.NewReader(content), 0, ""), 0
		lines.Skip(int(skip))
		for line := range strings.Lines(content) {
			number++
			if number <= int(skip) {
				continue
			}
			line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
			if got, whole := lines.Next(int(limit)); string(got) != line[:min(len(line), int(limit))] ||
				whole != (len(line) <= int(limit)) {
				t.Fatalf("line %d is %q, whole %t", number, got, whole)
			}
		}
		if lines.More() || lines.Number != number {
			t.Fatalf("counted %d lines of %d", lines.Number, number)
		}
	})
}

func TestLinesStopWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	lines := textfile.NewLines(ctx, strings.NewReader(strings.Repeat("a\n", 100)), 0, "")
	cancel()
	lines.Skip(math.MaxInt)
	if !errors.Is(lines.Err(), context.Canceled) || lines.Number == 100 {
		t.Errorf("read %d lines, %v", lines.Number, lines.Err())
	}
}
