package seatbelt

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kamaji/kamaji/workspace/pathglob"
)

func TestExpressionsCoverWhatTheirGlobsDo(t *testing.T) {
	paths := []string{
		"/w", "/w/.env", "/w/xenv", "/w/a/b/.env", "/w/.env/x", "/w/.envrc", "/w/.env.local", "/w2/.env", "/w/a.pem", "/w/a/b.key",
		"/w/a,b", "/w/a+(b)$", "/w/*", "/w/é", "/w/a/config", "/w/a/b/c/config", "/w/a1", "/w/ab",
	}
	for _, pattern := range []string{
		"/w/**/.env", "/w/**/.env.*", "/w/*.pem", "/w/**/*.{pem,key}", "/w/a/**", "/w/a/**/config", "/w/a[0-9]", "/w/a[!0-9]",
		"/w/a?", "/w/a,b", "/w/a+(b)$", `/w/\*`, "/w/é", "/**", "/", "/w",
	} {
		compiled, set := regexp.MustCompile(expression(pattern)), pathglob.New("/w", pattern)
		for _, path := range paths {
			if got := compiled.MatchString(path); got != set.Covers(path) {
				t.Errorf("%s as %s: %v for %s", pattern, compiled, got, path)
			}
		}
	}
	if !regexp.MustCompile(expression("/w/.env")).MatchString("/w/.ENV") {
		t.Error("another letter case gets past the rule")
	}
}

func TestProfile(t *testing.T) {
	profile := Profile{
		Workspace: "/1/2", Temporary: []string{"/3"}, Writable: []string{"/1/2", `/4") (allow default) \`}, Private: []string{"/1", "/5"},
		Home: "/10", Shown: []string{"/10/11", "/5/12"},
		Unreadable: []string{"**/6.*", "!**/6.7"}, Unwritable: []string{"8/9"},
	}
	rules, ok := strings.CutPrefix(profile.String(), base)
	want := strings.ReplaceAll(`(allow file-write* (subpath "/1/2"))
(allow file-write* (subpath "/4\") (allow default) \\"))
(allow file-write* (subpath "/3"))
(allow network-bind network-inbound network-outbound (subpath "/1/2"))
(allow network-bind network-inbound network-outbound (subpath "/3"))
(deny CLOSED (require-all (subpath "/10") (require-not (subpath "/10/11"))))
(deny CLOSED (require-all (subpath "/1") (require-not (subpath "/1/2"))))
(deny CLOSED (require-all (subpath "/5")))
(deny CLOSED (require-all (regex "^/1/2(/[^/]+)*/6\\.[^/]*(/.*)?$") (require-not (regex "^/1/2(/[^/]+)*/6\\.7(/.*)?$"))))
(deny file-write* (require-all (regex "^/1/2/8/9(/.*)?$")))
(deny file-write-unlink (literal "/1/2"))
(deny file-write-unlink (literal "/1"))
(deny file-write-unlink (literal "/5"))
(deny file-write-unlink (literal "/1/2/8/9"))
(deny file-write-unlink (literal "/1/2/8"))
`, "CLOSED", hiddenOperations)
	if !ok || rules != want {
		t.Errorf("got:\n%s", rules)
	}
	if strings.Count(base, "(") != strings.Count(base, ")") {
		t.Error("the base's parentheses do not balance")
	}
}
