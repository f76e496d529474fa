package styled

import (
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/client/syntax"
)

func TestACodeRowKeepsItsSyntaxColoursAndMarksWhatDiffers(t *testing.T) {
	rows := patch.Parse("@@ -7 +7 @@\n-\treturn total + 1 // é\n+\treturn total + 22 // é\n").Rows
	line := CodeRow(rows[1], syntax.Language("cmd/sum.go"), 1, 40, false)[0]
	if got := strings.TrimSpace(line.String()); got != "7 +     return total + 22 // é" {
		t.Errorf("got %q", got)
	}
	for _, want := range []Span{{"return", Keyword | Inserted}, {"22", Warn | Bold | Underline | Inserted}} {
		if !slices.Contains(line, want) {
			t.Errorf("no %v in %v", want, []Span(line))
		}
	}
}

func TestACodeRowShowsHiddenCharactersAndCutsAHugeLine(t *testing.T) {
	row := patch.Row{Kind: patch.Added, Number: 1, Text: "\x1b[2J\u202e" + strings.Repeat("x", 700_000)}
	lines := CodeRow(row, "", 1, 5000, false)
	got := lines[0].String()
	if len(lines) != 1 || !strings.HasPrefix(got, `1 + \x1b[2J\u202ex`) || !strings.Contains(got, "695911 more bytes") {
		t.Errorf("got %d lines, the first %.40q", len(lines), got)
	}
}
