package pathglob

import (
	"path"
	"strings"
	"testing"
	"unicode/utf8"
)

const workspace = "/w/[odd] *name"

func TestCoversAndReaches(t *testing.T) {
	for _, c := range []struct {
		patterns, path  string
		covers, reaches bool
	}{
		{"private/**", "private/a/b", true, true},
		{"private/**", "private", true, true},
		{"private", "private/a", true, true},
		{"private/", "./private/../private/a", true, true},
		{"private", "private2", false, false},
		{"private", "sub/private", false, false},
		{"private", ".", false, true},
		{"private", "/w", false, true},
		{"private", workspace + "/private/a", true, true},
		{"*.md", ".hidden.md", true, true},
		{"*.md", "docs/a.md", false, false},
		{"**/*.md", "docs/a.md", true, true},
		{"**/*.md", "docs", false, true},
		{"**", "/etc/passwd", false, false},
		{"**", "../beside", false, false},
		{"../beside", "/w/beside/a", true, true},
		{"a/**/b/c", "a/b/x/b/c/d", true, true},
		{"a/*/c", "a/b", false, true},
		{"*.{pem,key}", "a.key", true, true},
		{"/w/**/a", "sub/a", true, true},
		{"/", "/etc", true, true},
		{".env.*;!.env.example", ".env.example", false, false},
		{".env.*;!.env.example", ".env.local", true, true},
		{"!.env;.env", ".env", true, true},
		{"**/*.pem;!certs", "certs", false, false},
	} {
		set := New(workspace, strings.Split(c.patterns, ";")...)
		if covers, reaches := set.Covers(c.path), set.Reaches(c.path); covers != c.covers || reaches != c.reaches {
			t.Errorf("%s on %s: covers %v, reaches %v", c.patterns, c.path, covers, reaches)
		}
	}
}

func TestSplit(t *testing.T) {
	for pattern, want := range map[string][2]string{
		"a/b": {"a/b", ""}, "a/**": {"a", ""}, "**/.env": {".", "**/.env"},
		"/a/*/c": {"/a", "*/c"}, `a\*/b`: {"a*/b", ""}, "/**": {"/", ""},
	} {
		if base, rest := Split(pattern); [2]string{base, rest} != want {
			t.Errorf("%s: %q, %q", pattern, base, rest)
		}
	}
}

func TestCheck(t *testing.T) {
	for pattern, valid := range map[string]bool{"a/[b": false, "{a/b,c}": false, `a\[b`: true, "**/*.{a,b}": true} {
		if err := Check(pattern); (err == nil) != valid {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func FuzzQuote(f *testing.F) {
	for _, seed := range []string{"a", "!a", "app/[id]/{x}.tsx", `a\b`, "**"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, file string) {
		if !utf8.ValidString(file) {
			t.Skip()
		}
		file = path.Clean(file)
		quoted := Quote(file)
		if base, rest := Split(quoted); Check(quoted) != nil || base != file || rest != "" || !New(workspace, quoted).Covers(file) {
			t.Errorf("%q does not stand for %q", quoted, file)
		}
	})
}
