package syntax

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/chroma/v2"
)

// unlimited gives the same result on a machine of any speed.
func unlimited() *highlighter { return &highlighter{budget: time.Hour} }

// ofKind returns the runs of one kind.
func ofKind(spans []Span, kind Kind) (runs []string) {
	for i, span := range spans {
		if span.Kind == kind && i > 0 && spans[i-1].Kind == kind {
			runs[len(runs)-1] += span.Text
		} else if span.Kind == kind {
			runs = append(runs, span.Text)
		}
	}
	return runs
}

func joined(spans []Span) string {
	var code strings.Builder
	for _, span := range spans {
		code.WriteString(span.Text)
	}
	return code.String()
}

func TestHighlight(t *testing.T) {
	for _, c := range []struct {
		language, code string
		kind           Kind
		want           []string
	}{
		{"Go", "func iffy() { if x { return } }", Keyword, []string{"func", "if", "return"}},
		{"go", "a(\"// \\\" no\", `x\ny`) // yes", String, []string{`"// \" no"`, "`x\ny`"}},
		{"go", "a(\"// no\") // yes\n/* and\nthis */", Comment, []string{"// yes", "/* and\nthis */"}},
		{"sh", "echo $# a#b # yes", Comment, []string{"# yes"}},
		{"py", "b = 12", Number, []string{"12"}},
		{"json", `{"key": "value"}`, Name, []string{`"key"`}},
		{"json", `  "key": "value",`, Name, []string{`"key"`}},
		{"sql", "Select 1 FROM t", Keyword, []string{"Select", "FROM"}},
		{"patch", " a\n-b\n+c", Inserted, []string{"+c"}},
		{"html", "<script>return</script>", Keyword, []string{"return"}},
		{"unknown", "if x", Plain, []string{"if x"}},
		{"", "if x", Plain, []string{"if x"}},
	} {
		if got := ofKind(unlimited().highlight(c.code, c.language), c.kind); !slices.Equal(got, c.want) {
			t.Errorf("%s %q: got %q, want %q", c.language, c.code, got, c.want)
		}
	}
}

func TestEveryLanguageHasALexerThatCompiles(t *testing.T) {
	const names = `go golang javascript js jsx mjs cjs typescript ts tsx rust rs c h cpp c++ cc hpp objc java csharp cs c# dart scala
		groovy kotlin kt swift php zig proto protobuf python py python3 ruby rb elixir ex exs sh bash zsh shell console make makefile
		dockerfile docker lua haskell hs sql json jsonc jsonl yaml yml toml ini hcl terraform tf css scss html xml svg vue diff patch`
	for name := range strings.FieldsSeq(names) {
		lexer := lexers().Get(name)
		if lexer == nil {
			t.Errorf("%s has no lexer", name)
		} else if _, err := chroma.Tokenise(lexer, nil, "a = 1\n"); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func numberedFunctions(count int) string {
	var code strings.Builder
	for i := range count {
		fmt.Fprintf(&code, "// f%d adds.\nfunc f%[1]d(a int) int {\n\treturn a + len(\"%[1]d\")\n}\n\n", i)
	}
	return code.String()
}

func TestGrowingCodeIsLexedOnlyAtItsEnd(t *testing.T) {
	h, code := unlimited(), numberedFunctions(200)
	h.highlight(code[:len(code)-10], "go")
	before := h.cachedBytes
	line := h.highlight(code, "go")
	if lexed := h.cachedBytes - before; lexed == 0 || lexed > 2*minChunk {
		t.Errorf("%d of %d bytes were lexed again", lexed, len(code))
	}
	if comments := ofKind(line, Comment); len(comments) != 200 {
		t.Errorf("%d comments are coloured", len(comments))
	}
}

func TestSlowCodeIsShownInFullAndInTime(t *testing.T) {
	var backtracking strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&backtracking, "echo %d \"%s$x\n\n", i, strings.Repeat(`\\`, 1000))
	}
	for language, code := range map[string]string{"sh": backtracking.String(), "go": numberedFunctions(100_000)} {
		h := highlighter{budget: shared.budget}
		began := time.Now()
		line := h.highlight(code, language)
		// With no limit, the shell script takes over four minutes.
		if took := time.Since(began); took > 30*time.Second || line[len(line)-1].Kind != Plain {
			t.Errorf("%s took %s", language, took)
		}
		if joined(line) != code {
			t.Errorf("%s lost text", language)
		}
	}
}

func TestALexerThatFailsLosesNoText(t *testing.T) {
	for name, next := range map[string]chroma.Iterator{
		"skips":  chroma.Literator(chroma.Token{Type: chroma.Text, Value: "ls"}, chroma.Token{Type: chroma.Text, Value: "x"}),
		"stops":  chroma.Literator(),
		"loops":  func() chroma.Token { return chroma.Token{Type: chroma.Text} },
		"panics": func() chroma.Token { panic("nothing to pop") },
	} {
		if got := joined(colour("ls; rm x", next, time.Now().Add(50*time.Millisecond))); got != "ls; rm x" {
			t.Errorf("a lexer that %s left %q", name, got)
		}
	}
}
