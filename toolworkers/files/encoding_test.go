package files_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/kamaji/kamaji/internal/kamajitest"
)

func encoded(t *testing.T, name, text string) string {
	codec, err := htmlindex.Get(name)
	kamajitest.Must(t, err)
	text, err = codec.NewEncoder().String(text)
	kamajitest.Must(t, err)
	return text
}

func TestAnEncodingIsNeverGuessed(t *testing.T) {
	k := start(t)
	for name, word := range map[string]string{
		"shift_jis": "合計を表示", "gbk": "计算総價", "big5": "功能許可", "euc-kr": "합계",
		"euc-jp": "合計", "iso-2022-jp": "合計", "windows-1251": "сумма", "windows-1252": "café",
	} {
		before := "// " + word + "\nint total;\n"
		for _, c := range []struct {
			tool  string
			input args
			want  string
		}{
			{"replace_in_file", args{"path": "f", "old_string": "total;", "new_string": "total; // " + word},
				strings.Replace(before, ";", "; // "+word, 1)},
			{"edit", args{"path": "f", "old": word, "new": "sum"}, "// sum\nint total;\n"},
			{"file_append", args{"path": "f", "content": word}, before + word},
			{"file_write", args{"path": "f", "content": word}, word},
			{"apply_patch", args{"input": patch("*** Update File: f", "+"+word)}, before + word + "\n"},
		} {
			k.Put("f", encoded(t, name, before))
			expect(t, k.Tool(c.tool, c.input), failed, `"encoding"`)
			c.input["encoding"] = "utf-8"
			if name != "gbk" && name != "euc-kr" && name != "euc-jp" { // whose pairs often pass for UTF-8
				expect(t, k.Tool(c.tool, c.input), failed, "not valid UTF-8")
			}
			expectFile(t, k.Site, "f", encoded(t, name, before))
			c.input["encoding"] = name
			expect(t, k.Tool(c.tool, c.input), ok)
			expectFile(t, k.Site, "f", encoded(t, name, c.want))
		}
		k.Put("f", encoded(t, name, before))
		for _, reader := range []string{"view", "read", "read_file", "file_read"} {
			expect(t, k.Tool(reader, args{"path": "f"}), ok, "is not UTF-8", "int total", "!"+word)
			expect(t, k.Tool(reader, args{"path": "f", "encoding": name}), ok, word, "!is not UTF-8")
		}
		expect(t, k.Tool("file_info", "f"), ok, "encoding: unknown")
		expect(t, k.Tool("edit", args{"path": "f", "old": "total", "new": "sum"}), ok)
		expect(t, k.Tool("file_append", "f|||end\n"), ok)
		expectFile(t, k.Site, "f", encoded(t, name, "// "+word+"\nint sum;\nend\n"))
		expect(t, k.Tool("file_append", args{"path": "f", "content": "😀", "encoding": name}), failed, "has no '😀'")
	}
}

func TestAnASCIIEditSplitsNoCharacter(t *testing.T) {
	k := start(t)
	for _, c := range [][3]string{{"shift_jis", "計", "v"}, {"shift_jis", "表", `\`}, {"gbk",
		"丂", "@"}, {"gb18030", "¥", "6"}, {"big5", "功", `\`}, {"iso-2022-jp", "合", "g"}} {
		before := encoded(t, c[0], "// "+c[1]+" "+c[2]+"\n")
		k.Put("f", before)
		for _, replacement := range []string{"", "x", c[2] + "x"} {
			expect(t, k.Tool("edit", args{"path": "f", "old": c[2], "new": replacement}), failed, "only ASCII changes")
		}
		expectFile(t, k.Site, "f", before)
		expect(t, k.Tool("edit", args{"path": "f", "old": " " + c[2] + "\n", "new": "\n"}), ok)
	}
}

func TestUTF16WithNoMarkIsChangedOnlyByName(t *testing.T) {
	k := start(t)
	k.Put("f", encoded(t, "utf-16le", "a\n"))
	expect(t, k.Tool("view", "f"), failed, "utf-16le")
	for name, input := range map[string]args{
		"edit": {"old": "a", "new": "b"}, "file_append": {"content": "b"}, "file_write": {"content": "b"},
	} {
		input["path"] = "f"
		expect(t, k.Tool(name, input), failed, "utf-16le")
	}
	expect(t, k.Tool("file_append", args{"path": "f", "content": "é", "encoding": "utf-16le"}), ok)
	expect(t, k.Tool("view", args{"path": "f", "encoding": "utf-16le"}), ok, "2│ é")
	expectFile(t, k.Site, "f", encoded(t, "utf-16le", "a\né"))
}

func TestAStrayByteAmongUTF8IsKept(t *testing.T) {
	k := start(t)
	k.Put("f", "é ü ñ \xff\nx\n")
	expect(t, k.Tool("edit", args{"path": "f", "old": "x", "new": "→"}), failed, "encoding")
	expect(t, k.Tool("edit", args{"path": "f", "old": "x", "new": "→", "encoding": "utf-8"}), ok)
	expectFile(t, k.Site, "f", "é ü ñ \xff\n→\n")
}

func TestAModelDoesNotOverwriteTextThatItCouldNotRead(t *testing.T) {
	site := newSite(t)
	site.Put("f", "caf\xe9\n")
	got := results(site, step{tool: "view", input: `{"path":"f"}`}, step{tool: "file_write", input: `{"path":"f","content":"caf\n"}`})
	expect(t, got[1], failed, "would convert it")
}

func TestAllOfALargeFileDecidesItsEncoding(t *testing.T) {
	k := start(t)
	k.Put("f", strings.Repeat("filler, filler, filler\n", 460_000)+"caf\xe9\n")
	expect(t, k.Tool("file_append", "f|||é"), failed, "encoding")
	expect(t, k.Tool("file_append", args{"path": "f", "content": "é", "encoding": "latin1"}), ok)
	expect(t, k.Tool("view", "f:460000"), ok, "caf\ufffd", "the first such bytes are e9")
}

func TestUTF8OutranksTheNamedEncoding(t *testing.T) {
	k := start(t)
	const before, after = "// café\na\n", "// café\na\né\n"
	for name, input := range map[string]args{
		"replace_in_file": {"path": "f", "old_string": "a\n", "new_string": "a\né\n"},
		"file_append":     {"path": "f", "content": "é\n"},
		"file_write":      {"path": "f", "content": after},
		"apply_patch":     {"input": patch("*** Update File: f", "+é")},
	} {
		k.Put("f", before)
		input["encoding"] = "latin1"
		expect(t, k.Tool(name, input), ok)
		expectFile(t, k.Site, "f", after)
	}
	k.Put("f", strings.Repeat("filler, filler, filler\n", 460_000)+before)
	expect(t, k.Tool("file_append", args{"path": "f", "content": "é\n", "encoding": "latin1"}), ok)
	if !strings.HasSuffix(k.Get("f"), after) {
		t.Error("a large file got a second encoding")
	}
}
