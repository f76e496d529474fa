package splice_test

import (
	"errors"
	"flag"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kamaji/kamaji/toolworkers/files/internal/splice"
)

// TestMain fixes the seed, which -rapid.seed overrides.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "2000")
	os.Exit(m.Run())
}

func TestApply(t *testing.T) {
	for name, c := range map[string]struct {
		text, old, new, want string
		all, loose           bool
	}{
		"CRLF":                     {text: "a\r\nb\r\nc\n", old: "a\nb", new: "a\nx\nb", want: "a\r\nx\r\nb\r\nc\n"},
		"one line becomes two":     {text: "a\nb\r\nc\n", old: "b", new: "b\nx", want: "a\nb\r\nx\r\nc\n"},
		"mixed within the match":   {text: "a\r\nb\nc\r\nd\n", old: "a\nb\nc\nd", new: "a\nB\nc\nx\nd", want: "a\r\nB\nc\r\nx\r\nd\n"},
		"after a whole line":       {text: "a\r\nb\n", old: "a\n", new: "a\nx\n", want: "a\r\nx\r\nb\n"},
		"from a line end":          {text: "a\r\nb\r\n", old: "\nb", new: "", want: "a\r\n"},
		"unended last line":        {text: "a\r\nb", old: "b", new: "b\nc", want: "a\r\nb\r\nc"},
		"CRLF given for LF":        {text: "a\nb\n", old: "a\r\nb", new: "a\r\nx\r\nb", want: "a\nx\nb\n"},
		"CRLF turned to LF":        {text: "a\r\nb\r\n", old: "\r\n", new: "\n", all: true, want: "a\nb\n"},
		"LF turned to CRLF":        {text: "a\nb\r\n", old: "\n", new: "\r\n", all: true, want: "a\r\nb\r\n"},
		"each in its own line end": {text: "x\r\nx\n", old: "x", new: "1\n2", all: true, want: "1\r\n2\r\n1\n2\n"},
		"no expansion":             {text: "x", old: "x", new: `$& $1 \1`, want: `$& $1 \1`},
		"all without overlap":      {text: "aaaaa", old: "aa", new: "b", all: true, want: "bba"},

		"spaces for tabs": {text: "f {\n\tone\n\ttwo\n}\n", old: "    one\n    two",
			new: "    one\n    if x {\n        y\n    }", want: "f {\n\tone\n\tif x {\n\t\ty\n\t}\n}\n", loose: true},
		"two spaces for tabs": {text: "\t\tone\n", old: "    one\n",
			new: "    one\n      two\n  end\n", want: "\t\tone\n\t\t\ttwo\n\tend\n", loose: true},
		"tabs for spaces": {text: "a:\n  b\n  c\n", old: "\tb\n\tc", new: "\tb\n\t\td", want: "a:\n  b\n    d\n", loose: true},
		"dedented": {text: "\t\tif a {\n\t\t\tb\n\t\t}\n", old: "if a {\n    b\n}",
			new: "if a {\n    b\n    c\n}", want: "\t\tif a {\n\t\t\tb\n\t\t\tc\n\t\t}\n", loose: true},
		"dedented, first changed": {text: "    a\n    b\n", old: "a\nb", new: "z\na\nb", want: "    z\n    a\n    b\n", loose: true},
		"from mid-line": {text: "\tx := f(\n\t\t1, 2)\n", old: "f(\n        1",
			new: "g(\n        3", want: "\tx := g(\n\t\t3, 2)\n", loose: true},
		"a line put before": {text: "\tif a {\n\t\tb\n", old: "if a {\n        b",
			new: "z\n    if a {\n        b", want: "\tz\n\tif a {\n\t\tb\n", loose: true},
		"two spaces for four": {text: "a\n    b\n        c\n", old: "  b\n    c",
			new: "  b\n    c\n      d", want: "a\n    b\n        c\n            d\n", loose: true},
		"trailing space is kept": {text: "a  \r\n \r\nb\t\r\nc\r\n", old: "a\n\nb\nc",
			new: "a\n\nb\nd", want: "a  \r\n \r\nb\t\r\nd\r\n", loose: true},
		"a comment's odd space": {text: "\t/*\n\t * a\n\t */\n", old: "    /*\n     * a",
			new: "    /*\n     * a\n     * b", want: "\t/*\n\t * a\n\t * b\n\t */\n", loose: true},
		"blank lines stay bare":   {text: "\ta\n", old: "    a", new: "    a\n\n    b", want: "\ta\n\n\tb\n", loose: true},
		"a whole line is deleted": {text: "\ta\n\tb\n", old: "    a\n", new: "", want: "\tb\n", loose: true},
		"the first line goes":     {text: "\ta\n\tb\n", old: "a\n    b", new: "    b", want: "\tb\n", loose: true},
	} {
		got, err := splice.Apply(c.text, splice.Edit{Old: c.old, New: c.new, All: c.all})
		if err != nil || got.Text != c.want || got.Loose != c.loose {
			t.Errorf("%s: got %q, loose %t, %v; want %q", name, got.Text, got.Loose, err, c.want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for name, c := range map[string]struct{ text, old, want string }{
		"twice":               {"x\ny\nx\n", "x", "2 times (line 1, 3)"},
		"overlapping":         {"aaa", "aa", "2 times"},
		"whatever their ends": {"a\r\nb a\nb", "a\nb", "2 times"},
		"countless":           {strings.Repeat("a", 1000), "a", "more than 100"},
		"loosely twice":       {"\ta\n\t\ta\n", "    a", "not found"},
		"nested otherwise":    {"if a:\n\tb\nc\n", "if a:\n    b\n    c", "not found"},
		"part of a word":      {"\tx = 10\n", "    x = 1", "not found"},
		"only space":          {"\t\n", "  \n", "not found"},
	} {
		if got, err := splice.Apply(c.text, splice.Edit{Old: c.old, New: "z"}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v", name, got.Text, err)
		}
	}
	if _, err := splice.Apply(strings.Repeat("a", 1<<16), splice.Edit{Old: "a", New: strings.Repeat("b", 1<<16), All: true}); err == nil {
		t.Error("an edit may grow a file by 4 GB")
	}
}

func TestRewrite(t *testing.T) {
	for _, c := range []struct{ text, content, want string }{
		{"a\r\nb\r\n", "x\ny\nz\n", "x\r\ny\r\nz\r\n"},
		{"a\r\nb\nc\r\n", "a\nb\nC\n", "a\r\nb\nC\r\n"},
		{"a\nb\n", "x\r\ny", "x\r\ny"},
		{"a\nb", "x\ny\n", "x\ny"},
		{"a\r\nb", "x\ny\n", "x\r\ny"},
		{"a\nb", "x\n\n", "x\n\n"},
		{"a\r\nb", "a\nb\n", "a\r\nb\r\n"},
		{"a", "x\n", "x\n"},
		{"", "x\n", "x\n"},
		{"a\r\n", "", ""},
	} {
		if got := splice.Rewrite(c.text, c.content); got != c.want {
			t.Errorf("Rewrite(%q, %q) = %q, want %q", c.text, c.content, got, c.want)
		}
	}
}

func TestNearest(t *testing.T) {
	filler := strings.Repeat("var unrelated = true\n", 50)
	got := splice.Nearest(filler+"func add(a, b int) int {\r\n\treturn a - b\r\n}\r\n"+filler,
		"func add(a, b int) int {\n\treturn a + b\n}")
	if !strings.Contains(got, "first differ at line 52") ||
		!strings.Contains(got, "    52│ \treturn a - b\n") || strings.Count(got, "\n") != 7 {
		t.Errorf("got:\n%s", got)
	}
	got = splice.Nearest(strings.Repeat("é;", 100_000)+"function boot(now){}"+strings.Repeat("é;", 100_000), "function boot(later)")
	if !strings.Contains(got, "function boot(now)") || len(got) > 600 || strings.ToValidUTF8(got, "?") != got {
		t.Errorf("got:\n%.1000s", got)
	}
}

func prose(pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 12), func(parts []string) string { return strings.Join(parts, "") })
}

func lf(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func TestAnEditKeepsEveryByteOutsideItsMatch(t *testing.T) {
	around := prose("a", "b", " ", "\t", "\n", "\r\n", "\r", "é", "\xff", "\ufeff")
	rapid.Check(t, func(t *rapid.T) {
		before, after := around.Draw(t, "before"), around.Draw(t, "after")
		match := "<" + prose("a", " ", "\t", "\n", "\r\n").Draw(t, "match") + ">"
		replacement := prose("a", "<", ">", " ", "\n", "$&").Draw(t, "replacement")
		got, err := splice.Apply(before+match+after, splice.Edit{Old: lf(match), New: replacement})
		if err != nil {
			t.Fatal(err)
		}
		rest, keptStart := strings.CutPrefix(got.Text, before)
		middle, keptEnd := strings.CutSuffix(rest, after)
		if !keptStart || !keptEnd || lf(middle) != replacement {
			t.Fatalf("got %q", got.Text)
		}
	})
}

func TestNewLinesFollowAUniformFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end")
		words := prose("a", "b", "\n")
		text, old, replacement := words.Draw(t, "text")+"\n", words.Draw(t, "old"), words.Draw(t, "new")
		if old == "" || !strings.Contains(text, old) {
			old = text[len(text)/2:]
		}
		got, err := splice.Apply(strings.ReplaceAll(text, "\n", end), splice.Edit{Old: old, New: replacement, All: true})
		if want := strings.ReplaceAll(strings.ReplaceAll(text, old, replacement),
			"\n", end); err != nil || got.Text != want || got.Count != strings.Count(text, old) {
			t.Fatalf("got %q, %v; want %q", got.Text, err, want)
		}
	})
}

func TestALooseEditIsTheExactOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		block := func(name string) (tabs, spaces string) {
			for i, depth := range rapid.SliceOfN(rapid.IntRange(1, 4), 1, 5).Draw(t, name) {
				line := rapid.SampledFrom([]string{"kept", name}).Draw(t, "word") + string(rune('a'+i)) + "\n"
				tabs, spaces = tabs+strings.Repeat("\t", depth)+line, spaces+strings.Repeat("    ", depth)+line
			}
			return tabs, spaces
		}
		oldTabs, oldSpaces := block("old")
		newTabs, newSpaces := block("new")
		got, err := splice.Apply("top \r\n"+oldTabs+"  end", splice.Edit{Old: oldSpaces, New: newSpaces})
		if want := "top \r\n" + newTabs + "  end"; err != nil || got.Text != want {
			t.Fatalf("got %q, %v; want %q", got.Text, err, want)
		}
	})
}

// checkOnlySpaceIsForgiven holds any edit to changing nothing but space beyond
// what it names.
func checkOnlySpaceIsForgiven(t interface{ Fatalf(string, ...any) }, text, old, replacement string) {
	bare := strings.NewReplacer(" ", "", "\t", "", "\r", "").Replace
	if got := splice.Rewrite(text, replacement); strings.TrimRight(bare(got), "\n") != strings.TrimRight(bare(replacement), "\n") {
		t.Fatalf("rewritten as %q", got)
	}
	got, err := splice.Apply(text, splice.Edit{Old: old, New: replacement})
	if errors.Is(err, splice.ErrMiss) {
		splice.Nearest(text, old)
	}
	text, old, replacement = bare(text), bare(old), bare(replacement)
	for at := range len(text) + 1 {
		if rest, ok := strings.CutPrefix(text[at:], old); err != nil || ok && text[:at]+replacement+rest == bare(got.Text) {
			return
		}
	}
	t.Fatalf("got %q", got.Text)
}

func TestOnlySpaceIsForgiven(t *testing.T) {
	space := rapid.SampledFrom([]string{"", "", " ", "\t", "    ", "\t "})
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c(d)", "(d)", "c", ""}), 1, 5)
		spaced := func(lines []string) string {
			var out []string
			for _, line := range lines {
				out = append(out, space.Draw(t, "indent")+line+space.Draw(t, "trail"))
			}
			return strings.Join(out, rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "end"))
		}
		lines := words.Draw(t, "lines")
		from := rapid.IntRange(0, len(lines)-1).Draw(t, "from")
		if old := spaced(lines[from:min(from+3, len(lines))]); old != "" {
			checkOnlySpaceIsForgiven(t, "x "+spaced(lines)+" y", old, spaced(words.Draw(t, "new")))
		}
	})
}

func FuzzApply(f *testing.F) {
	f.Add("\tif a {\r\n\t\tb \r\n", "if a {\n    b\n", "\n  x\n")
	f.Add("a\r\r\nb", "\nb ", "\r\n")
	f.Add(" a\n\n", "\n \n a", "")
	f.Fuzz(func(t *testing.T, text, old, replacement string) {
		if old != "" {
			checkOnlySpaceIsForgiven(t, text, old, replacement)
		}
	})
}
