package web

import (
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/kamaji/kamaji/internal/text"
)

var docs = &url.URL{Scheme: "https", Host: "docs.example", Path: "/guide/start", User: url.UserPassword("me", "hunter2")}

func TestPagesInEachFormat(t *testing.T) {
	const page = `<!doctype html><title>T</title><style>p{}</style><script>hidden()</script>
		<h1>Big  <i>title</i></h1><p>caf&eacute;, a <a href="next">link</a>.<br>Below<p hidden>unseen
		<ul><li>one<li>two</ul><pre>if x {
	y
}
</pre><table><tr><th>a<th>b<tr><td>1<td>2</table><img src="data:image/png;base64,AAAA"><svg><text>icon</text></svg>`
	for as, want := range map[format]string{
		"":     "Big title\n\ncafé, a link.\nBelow\n\none\ntwo\n\nif x {\n\ty\n}\n\na\tb\n1\t2",
		asHTML: page,
		asMarkdown: "# Big *title*\n\ncafé, a [link](https://docs.example/guide/next).  \nBelow\n\n- one\n- two\n\n" +
			"```\nif x {\n\ty\n}\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |",
	} {
		if got, err := render([]byte(page), "text/html", as, docs); err != nil || got != want {
			t.Errorf("as %q: %v\n%q, want\n%q", as, err, got, want)
		}
	}
}

func TestLinksFollowTheBaseElement(t *testing.T) {
	got, err := render([]byte(`<base href="/v2/"><a href="x">x</a>`), "text/html", asMarkdown, docs)
	if want := "[x](https://docs.example/v2/x)"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestBodiesAreDecoded(t *testing.T) {
	padding := strings.Repeat("x", 2000)
	for name, c := range map[string]struct{ contentType, body, want string }{
		"a charset in the header":   {"text/plain; charset=ISO-8859-1", "caf\xe9", "café"},
		"Shift JIS":                 {`Text/Plain; Charset="shift_jis"`, "\x8a\x98\x96\xea", "釜爺"},
		"a meta element":            {"text/html", "<meta charset=koi8-r>\xc4\xc1", "да"},
		"a stale meta element":      {"text/html", "<meta charset=latin1>café", "café"},
		"UTF-16 with a mark":        {"text/plain", "\xff\xfeh\x00\xe9\x00", "hé"},
		"UTF-8 with a mark":         {"application/json", "\ufeff{}", "{}"},
		"UTF-8 after much ASCII":    {"text/plain", padding + "é", padding + "é"},
		"undeclared Windows-1252":   {"text/plain", "\x93a\x94", "“a”"},
		"an unknown charset":        {"text/plain; charset=klingon", "é", "é"},
		"HTML with no type":         {"", "<html><p>a<p>b", "a\n\nb"},
		"markup that is not a page": {"application/xml", "<a> <b/></a>", "<a> <b/></a>"},
		"code under a binary type":  {"video/mp2t", "let x: number", "let x: number"},
		"escapes":                   {"text/plain", "a\x1b[2Jb\r\nc", "ab\nc"},
		"an escape as an entity":    {"text/html", "a&#27;[2Jb", "ab"},
	} {
		if got, err := render([]byte(c.body), c.contentType, asText, docs); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestWhatCannotBeShownSaysWhatToDo(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{"application/zip", "PK\x03\x04\x00\x00", "download"},
		{"text/plain", "%PDF-1.7\n", "download"},
		{"text/html", strings.Repeat("<div>", 5000), `"format":"html"`},
	} {
		if _, err := render([]byte(c.body), c.contentType, asText, docs); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.20q: got %v, want a mention of %s", c.body, err, c.want)
		}
	}
}

func TestAPageTooComplexForMarkdownComesAsText(t *testing.T) {
	for name, page := range map[string]string{
		"a vast cell":      "<table><tr><td colspan=2000000000 rowspan=2000000000>word",
		"a ragged table":   "<table><tr>" + strings.Repeat("<td>word", 1000) + strings.Repeat("<tr><td>", 1000),
		"deep quotations":  strings.Repeat("<blockquote>", 400) + "word",
		"endless siblings": strings.Repeat("<b>word</b>", 20_000),
	} {
		if got, err := render([]byte(page), "text/html", asMarkdown, docs); err != nil || !strings.HasPrefix(got, tooComplex+"word") {
			t.Errorf("%s: got %.100q, %v", name, got, err)
		}
	}
}

func FuzzRender(f *testing.F) {
	f.Add([]byte("<table><tr><td colspan=2><pre>a<br>b</pre><a href='%'>\xff"))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, as := range []format{asText, asMarkdown, asHTML} {
			if got, _ := render(body, "text/html", as, docs); !utf8.ValidString(got) || text.Clean(got) != got {
				t.Fatalf("as %s: %q is not clean", as, got)
			}
		}
	})
}

func TestAHostHasOneSpelling(t *testing.T) {
	for written, want := range map[string]string{
		"HTTPS://Docs.Example.:8443/a?b c": "docs.example",
		"http://good.example@bad.example/": "bad.example",
		"http://ｂａｄ。example/":              "bad.example",
		"http://bücher.example":            "xn--bcher-kva.example",
		"http://[0:0::1]:80/":              "::1",
		"http://[::ffff:127.0.0.1]/":       "127.0.0.1",
	} {
		if effects, err := requestEffects(written); err != nil || effects.Hosts[0] != want {
			t.Errorf("%q: got %v, %v; want %s", written, effects.Hosts, err, want)
		}
	}
	for _, written := range []string{"", "docs.example", "file:///a", "ftp://docs.example", "http:///a", "http://a b/"} {
		if _, err := requestEffects(written); err == nil || !strings.Contains(err.Error(), "https://") {
			t.Errorf("%q: got %v, want a refusal", written, err)
		}
	}
}

func TestTimeoutsHaveADefaultAndACeiling(t *testing.T) {
	for _, c := range []struct{ got, want time.Duration }{
		{pageTimeouts.choose(0), 30 * time.Second}, {pageTimeouts.choose(1.5),
			1500 * time.Millisecond}, {pageTimeouts.choose(1e30), 2 * time.Minute},
		{fileTimeouts.choose(0), 5 * time.Minute}, {fileTimeouts.choose(9999), 10 * time.Minute},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}
