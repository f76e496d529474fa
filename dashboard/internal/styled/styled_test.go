package styled

import (
	"slices"
	"strings"
	"testing"
)

func plain(lines []Line) string {
	var rows []string
	for _, line := range lines {
		rows = append(rows, strings.TrimRight(line.String(), " "))
	}
	return strings.Join(rows, "\n")
}

func expect(t *testing.T, lines []Line, want string) {
	t.Helper()
	if got := plain(lines); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// inStyle returns the pieces of a line that have a style.
func inStyle(line Line, style Style) (pieces []string) {
	for _, span := range line {
		if span.Style == style {
			pieces = append(pieces, span.Text)
		}
	}
	return pieces
}

func TestWrap(t *testing.T) {
	for content, want := range map[string]string{
		"one two three":     "one two\nthree",
		"exactly8 next":     "exactly8\nnext",
		"abcdefghijk":       "abcdefgh\nijk",
		"世界世界世界":            "世界世界\n世界",
		"1234567👨‍👩‍👧":      "1234567\n👨‍👩‍👧",
		"1234567e\u0301x":   "1234567e\u0301\nx",
		"a\n\nb":            "a\n\nb",
		"\x1b[31ma\tb\x07":  "a    b",
		"eight ch         ": "eight ch",
	} {
		expect(t, Wrap(Of(Plain, content), 8), want)
	}
}

func TestStylesFollowTheirTextAcrossRows(t *testing.T) {
	rows := Wrap(Of(Plain, "aa ").Add(Bold, "bb cc").Add(Plain, " dd"), 5)
	if got := slices.Concat(inStyle(rows[0], Bold), inStyle(rows[1], Bold)); !slices.Equal(got, []string{"bb", "cc"}) {
		t.Errorf("bold: %q", got)
	}
}

func TestMarkdown(t *testing.T) {
	for markdown, want := range map[string]string{
		`a[red]b m[key] ["x"]`:              `a[red]b m[key] ["x"]`,
		"[key]: value":                      "[key]: value",
		"Vec<T> and <b>x</b>":               "Vec<T> and <b>x</b>",
		"<div>\nx\n</div>":                  "<div>\nx\n</div>",
		"# Title\n**a** `*b*` \\* &amp;":    "Title\n\na *b* * &",
		"&#27;[31mred":                      "&#27;[31mred",
		"[here](http://x.y)":                "here (http://x.y)",
		"9. a\n10. b\n    - c":              "9. a\n10. b\n    • c",
		"> a\n> b":                          "┃ a\n┃ b",
		"```go\n\tx := 1\n\ny\n```":         "│     x := 1\n│\n│ y",
		"See:\n|a|b|\n|-|:-:|\n|`x\\|y`|2|": "See:\n\na    b\n───  ─\nx|y  2",

		"|a|b|\n|-|-|\n|key|some words that wrap here|": "a    b\n───  ───────────────────\n" +
			"key  some words that\n     wrap here",
	} {
		expect(t, Markdown(markdown, 24), want)
	}
}

func TestGitHubMarkdown(t *testing.T) {
	for markdown, want := range map[string]string{
		"|left|middle|right|\n|:-|:-:|-:|\n|a|b|c|": "left  middle  right\n────  ──────  ─────\n" +
			"a       b         c",

		"- [x] done\n- [ ] open\n\n[x] no task": "• ☑ done\n• ☐ open\n\n[x] no task",
		"~~old~~ HEAD~2..HEAD~1":                "old HEAD~2..HEAD~1",
		"www.example.com/a_b":                   "www.example.com/a_b",
	} {
		expect(t, Markdown(markdown, 24), want)
	}
	if got := inStyle(Markdown("~~old~~ new", 24)[0], Faint|Strike); !slices.Equal(got, []string{"old"}) {
		t.Errorf("struck out: %q", got)
	}
}

func TestATableOfFarMoreCellsThanBytesStaysText(t *testing.T) {
	table := strings.Repeat("|a", 500) + "\n" + strings.Repeat("|-", 500) + strings.Repeat("\nb", 500)
	expect(t, Markdown(table, 1000), table)
}

const sample = "# Plan\n\nFirst **this**, 世界.\n\n```py\ndef f():\n\n    pass\n\nf()\n```\n\n" +
	"1. one\n\n   more\n\n2. two\n\n| a | b |\n|---|--:|\n| 1 | 22 |\n\nEnd."

func TestAStreamEndsAsTheWholeTextDoes(t *testing.T) {
	var stream Stream
	for at := range sample {
		stream.Lines(sample[:at], 20)
	}
	expect(t, stream.Lines(sample, 20), plain(Markdown(sample, 20)))
	if stream.finalBytes != strings.Index(sample, "End.") {
		t.Errorf("only %d bytes are kept laid out", stream.finalBytes)
	}
	expect(t, stream.Lines(sample, 9), plain(Markdown(sample, 9)))
}

func laidOut(d Diff, width int) (lines []Line) {
	for i := range d.Len() {
		lines = append(lines, d.Block(i, width)...)
	}
	return lines
}

const unified = "--- a/f.sql\n+++ b/f.sql\n@@ -8,7 +8,7 @@\n a\n b\n--- comment\n+++ added\n c\n d\n e\n-limit = 100\r\n+limit = 250\r\n" +
	"--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+x\x1b[2J\n\\ No newline at end of file\n"

func TestDiff(t *testing.T) {
	d := ParseDiff(unified)
	expect(t, []Line{d.Stat()}, "+3 -2")
	lines := laidOut(d.Tight(), 40)
	expect(t, lines, `f.sql
 9   b
10 - -- comment
10 + ++ added
11   c
 ⋮
13   e
14 - limit = 100
14 + limit = 250

new (new)
 1 + x\x1b[2J
\ No newline at end of file`)
	if got := inStyle(lines[8], Good|Bold|Underline); !slices.Equal(got, []string{"25"}) {
		t.Errorf("what stands out: %q", got)
	}
}

func FuzzLayout(f *testing.F) {
	f.Add(sample, 20)
	f.Add(unified, 3)
	f.Fuzz(func(t *testing.T, content string, width int) {
		width %= 100
		line := Of(Plain, content)
		for _, lines := range [][]Line{Markdown(content, width), laidOut(ParseDiff(content).Tight().Untitled(), width), Wrap(line, width)} {
			if shown := plain(lines); strings.ContainsAny(shown, "\x1b\r\t\a") {
				t.Errorf("a control character is left in %q", shown)
			}
		}
		folded := Fold(Highlight(content, "go"), width)
		var joined string
		for _, row := range folded {
			joined += row.String()
		}
		if want := strings.ReplaceAll(line.String(), "\n", ""); joined != want {
			t.Errorf("folding gave %q, want %q", joined, want)
		}
	})
}
