package rule

import (
	"errors"
	"path"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kamaji/kamaji/workspace/pathglob"
)

func parse(t *testing.T, text string) Rule {
	t.Helper()
	r, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRulesHaveOneSpelling(t *testing.T) {
	for written, want := range map[string]string{
		" Read ( Docs/a b/** ) ":       "read(Docs/a b/**)",
		"SHELL(go   test *)":           "shell(go test)",
		`shell(git commit -m "a (b)")`: "shell(git commit -m 'a (b)')",
		"shell(= rm a | cat )":         "shell(=rm a | cat)",
		"net(Example.COM:8080)":        "net(example.com:8080)",
		"tool(MCP__a__*)":              "tool(mcp__a__*)",
	} {
		if got := parse(t, written).String(); got != want {
			t.Errorf("%q: %q, want %q", written, got, want)
		}
	}
}

func TestAMalformedRuleIsRefusedWithItsPosition(t *testing.T) {
	for text, column := range map[string]int{
		"": 1, " edit(a)": 2, "read": 5, "read(a": 7, "read(a) b": 10, "read( )": 7, "read(é/[a)": 8, "read(!a)": 6, `read("a")`: 6,
		"read($HOME/a)": 6, "read(a), read(b)": 7, "shell(a && b)": 9, "shell(git push:*)": 16, "shell(a 'b)": 9, "shell(=)": 8,
		"net(https://a.example)": 11, "net(a:http)": 6, "net(a.*)": 7, "tool(a, b)": 7,
	} {
		var malformed SyntaxError
		if _, err := Parse(text); !errors.As(err, &malformed) || malformed.Column != column {
			t.Errorf("%q: %v, want column %d", text, err, column)
		}
	}
}

func TestHosts(t *testing.T) {
	for _, c := range []struct {
		rule, host string
		covers     bool
	}{
		{"example.com", "EXAMPLE.com.", true}, {"example.com", "example.com:8080", true}, {"example.com", "www.example.com", false},
		{"*.example.com", "a.b.example.com", true}, {"*.example.com", "example.com", false}, {"*", "a", true},
		{"a:8080", "a:8081", false}, {"a:443", "a", true}, {"[::1]", "0:0:0:0:0:0:0:1", true}, {"192.0.2.1", "[::ffff:192.0.2.1]:80", true},
	} {
		if parse(t, "net("+c.rule+")").CoversHost(c.host) != c.covers {
			t.Errorf("net(%s) on %s should be %v", c.rule, c.host, c.covers)
		}
	}
}

func TestCommandsAreAllowedStrictlyAndDeniedLoosely(t *testing.T) {
	for _, c := range []struct {
		rule, command    string
		leads, resembles bool
	}{
		{"git push", "git push origin", true, true},
		{"git push", "/usr/bin/git -C sub push", false, true},
		{"git push", "git stash push", false, false},
		{"git push", "git", false, false},
		{"git push -f", "git push origin -vf", false, true},
		{"git push --force", "git push --force-with-lease", false, false},
		{"rm -rf /", "rm -r -f /", false, true},
		{"rm -rf /", "rm -rf build", false, false},
	} {
		r, words := parse(t, "shell("+c.rule+")"), strings.Fields(c.command)
		if r.MatchesPrefix(words, 0) != c.leads || r.MatchesLoosely(words) != c.resembles {
			t.Errorf("%s on %s: leads %v, resembles %v", r, c.command, r.MatchesPrefix(words, 0), r.MatchesLoosely(words))
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"read(a/**)", `shell(a 'b c' \* "'")`, "shell(=a|b)", "net([::1]:80)", "tool(a*)",
		"write(~/{a,b})", "shell('=')"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := Parse(text)
		var malformed SyntaxError
		if err != nil {
			if !errors.As(err, &malformed) || malformed.Column < 1 || malformed.Column > utf8.RuneCountInString(text)+1 {
				t.Fatalf("%q: %v", text, err)
			}
			return
		}
		if again, err := Parse(r.String()); err != nil || again.String() != r.String() {
			t.Fatalf("%q is spelled %q, which reads as %q (%v)", text, r, again, err)
		}
	})
}

// A grant is stored as text, and must then cover its path and not the one beside it.
func FuzzForPath(f *testing.F) {
	for _, seed := range []string{"a", "a ", " a", "~", "!a", "'a", "$HOME", "a), b", "/x/[id]/*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		file = path.Clean(file)
		if !utf8.ValidString(file) || strings.ContainsRune(file, 0) || strings.Trim(file, "./") == "" {
			t.Skip()
		}
		set := pathglob.New("/w", parse(t, ForPath(Read, file).String()).Glob("/home"))
		if !set.Covers(file) || set.Covers(file+"x") {
			t.Fatalf("%s is not the rule for %q", ForPath(Read, file), file)
		}
	})
}
