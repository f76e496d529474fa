package lsp

import (
	"slices"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/internal/config"
)

// errorsIn finds an error in each line that has a "!", with the text after it as its message.
func errorsIn(text string) (found []problem) {
	for i, line := range splitLines(text) {
		if _, message, bad := strings.Cut(line, "!"); bad {
			found = append(found, problem{path: "f", line: i, message: message, source: line})
		}
	}
	return found
}

func TestWhichErrorsAreNew(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		lines         []int
	}{
		"lines are added above":            {"a!x\n", "b\nc\na!x\n", nil},
		"the same error, above":            {"a\nb!x\n", "c!x\na\nb!x\n", []int{0}},
		"the same line, below":             {"b!x\na\n", "b!x\na\nb!x\n", []int{2}},
		"its line is changed":              {"a!x\n", "b!x\n", nil},
		"its line is moved":                {"a!x\nb\nc\nd\n", "e!x\nb\nc\nd\n\ta!x\n", []int{0}},
		"another error on its line":        {"a!x\n", "a!y\n", []int{0}},
		"the message cites a line":         {"a!see f:1:2, line 1\n", "b\na!see f:2:2, line 2\n", nil},
		"the message has another number":   {"a!want 1\n", "a!want 2\n", []int{0}},
		"an error is at the end of a file": {"a\n!x", "b\na\n!x", nil},
	} {
		var lines []int
		for _, p := range introduced(errorsIn(c.before), errorsIn(c.after), []edit{{path: "f", before: c.before, after: c.after}}) {
			lines = append(lines, p.line)
		}
		if !slices.Equal(lines, c.lines) {
			t.Errorf("%s: got lines %v, want %v", name, lines, c.lines)
		}
	}
}

func TestFindSymbol(t *testing.T) {
	lines := splitLines("// Open opens.\nfunc Open() {}\n\n\nx := \"😀\" + Opened + os.Open(db.Open())")
	for in, want := range map[symbolInput]string{
		{Symbol: "Open"}:               "f:2:6",
		{Symbol: "Open", Line: 4}:      "f:5:24",
		{Symbol: "db.Open()", Line: 5}: "f:5:32",
		{Symbol: "Open", Line: 500}:    "f:5:24",
	} {
		at, err := findSymbol(lines, in)
		if got := located("f", at, lines).position(); err != nil || got != want {
			t.Errorf("%+v: got %s, %v; want %s", in, got, err, want)
		}
	}
}

func TestLanguagesFollowTheConfig(t *testing.T) {
	languages, problems := Languages(config.Settings{LSPServers: map[string]config.LSPServer{
		"Pyright": {Disabled: true}, "gopls": {Options: map[string]any{"buildFlags": "x"}}, "half": {Command: []string{"half"}},
		"ty": {Command: []string{"ty", "server"}, Extensions: []string{"*.PY"}},
	}})
	var names []string
	for _, language := range languages {
		names = append(names, language.Name)
	}
	if !slices.Equal(names, []string{"ty", "gopls", "typescript", "rust-analyzer"}) || !languages[0].handles("a.py") {
		t.Errorf("got %+v", languages)
	}
	if len(problems) != 1 || !strings.Contains(problems[0], `"half"`) || languages[1].options["buildFlags"] != "x" {
		t.Errorf("got %v and %v", problems, languages[1].options)
	}
}
