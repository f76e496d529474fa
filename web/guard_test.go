package web

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/web/internal/page"
)

func TestOnlyThePagesOwnRequestsAreAdmitted(t *testing.T) {
	s := start(t, profile("unrestricted"), scripted.Say("hello"))
	if address := s.server.listener.Addr().(*net.TCPAddr); !address.IP.IsLoopback() {
		t.Errorf("it listens on %s", address)
	}
	query := func(query string) func(*http.Request) { return func(r *http.Request) { r.URL.RawQuery = query } }
	origin := func(origin string) func(*http.Request) {
		return func(r *http.Request) { r.Header.Set("Origin", origin) }
	}
	host := func(host string) func(*http.Request) {
		return func(r *http.Request) { r.Host = host; r.Header.Set("Origin", "http://"+host) }
	}
	for name, c := range map[string]struct {
		spoil  func(*http.Request)
		status int
	}{
		"no token":            {query(""), http.StatusUnauthorized},
		"an empty token":      {query("token="), http.StatusUnauthorized},
		"a part of the token": {query("token=" + s.server.token[:20]), http.StatusUnauthorized},
		"another host":        {host("example.test"), http.StatusForbidden},
		"a look-alike host":   {host("localhost.example.test:80"), http.StatusForbidden},
		"another origin":      {origin("http://example.test"), http.StatusForbidden},
		"another local port":  {origin("http://127.0.0.1:1"), http.StatusForbidden},
		"an opaque origin":    {origin("null"), http.StatusForbidden},
	} {
		requests := []*http.Request{s.request("", page.Place{}, nil), s.request("stream", page.Place{}, nil)}
		for route := range s.server.actions() {
			requests = append(requests, s.request(route, page.Place{}, fields("text", "go")))
		}
		for _, request := range requests {
			c.spoil(request)
			if s.send(request).status != c.status {
				t.Errorf("%s: %s %s was not refused with %d", name, request.Method, request.URL.Path, c.status)
			}
		}
	}
	unsigned := s.request("prompt", page.Place{}, fields("text", "go"))
	unsigned.Header.Del("Origin")
	if s.send(unsigned).status != http.StatusForbidden {
		t.Error("a post with no Origin was taken")
	}
	if got := s.send(s.request("prompt", page.Place{}, nil)); got.status != http.StatusMethodNotAllowed {
		t.Errorf("an action by GET gave %d", got.status)
	}
	if list, err := s.Ledger.Sessions(t.Context()); err != nil || len(list) > 0 {
		t.Errorf("refused requests left %v, %v", list, err)
	}
	for _, tunnelled := range []string{"localhost:8000", "LOCALHOST", "[::1]:8000"} {
		request := s.request("prompt", page.Place{}, fields("text", "go"))
		host(tunnelled)(request)
		if s.send(request).status != http.StatusNoContent {
			t.Errorf("the page at %s was refused", tunnelled)
		}
	}
	if log := s.log.String(); strings.Contains(log, s.server.token[:20]) || !strings.Contains(log, "refused a request") {
		t.Errorf("the log has:\n%s", log)
	}
}

func elements(t testing.TB, document string) (all []*html.Node, text string) {
	t.Helper()
	root, err := html.Parse(strings.NewReader(document))
	must(t, err)
	var shown strings.Builder
	for node := range root.Descendants() {
		switch node.Type {
		case html.ElementNode:
			all = append(all, node)
		case html.TextNode:
			shown.WriteString(node.Data)
		}
	}
	return all, shown.String()
}

func TestThePolicyAdmitsThePagesOwnScriptAndStyleAndNothingElse(t *testing.T) {
	s := start(t, profile("ask"))
	got := s.send(s.request("", page.Place{}, nil))
	policy, inline := got.header.Get("Content-Security-Policy"), 0
	all, _ := elements(t, got.body)
	for _, node := range all {
		if node.Data != "script" && node.Data != "style" {
			continue
		}
		sum := sha256.Sum256([]byte(node.FirstChild.Data))
		inline++
		if !strings.Contains(policy, node.Data+"-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"';") {
			t.Errorf("the %s is not in %s", node.Data, policy)
		}
	}
	if inline != 2 || !strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") ||
		strings.Contains(policy, "unsafe") {
		t.Errorf("%d inline elements under %s", inline, policy)
	}
	if strings.Contains(got.body, s.server.token) || got.header.Get("Set-Cookie") != "" {
		t.Error("the token is kept outside the address")
	}
}

// wantInert checks that some HTML shows the hostile text, and has no element or
// attribute that could run or fetch anything. styles is how many it has of its own.
func wantInert(t *testing.T, what, document string, styles int) {
	t.Helper()
	all, text := elements(t, document)
	for _, node := range all {
		if node.Data == "style" {
			styles--
		}
		if styles < 0 || slices.Contains([]string{"script", "img", "iframe", "object", "base"}, node.Data) {
			t.Fatalf("%s has a %s:\n%s", what, node.Data, document)
		}
		for _, a := range node.Attr {
			leaves := a.Key == "href" && !strings.HasPrefix(a.Val, "#") && (node.Data != "link" || !strings.HasPrefix(a.Val, "data:"))
			if leaves || a.Key == "src" || a.Key == "style" || strings.HasPrefix(a.Key, "on") {
				t.Errorf("%s has <%s %s=%q>", what, node.Data, a.Key, a.Val)
			}
		}
	}
	if !strings.Contains(text, "<script>window.ran=1</script>") || strings.ContainsAny(text, "\x1b\a") {
		t.Errorf("%s shows:\n%s", what, text)
	}
}

func TestTextStaysText(t *testing.T) {
	encoded := func(input any) string {
		out, err := json.Marshal(input)
		must(t, err)
		return string(out)
	}
	const file = `<img src=x onerror=ran=1>.txt`
	first := scripted.Use("plan", encoded(protocol.PlanInput{Steps: []events.PlanStep{{Text: hostile}}}), hostile, "{}",
		"question", encoded(protocol.QuestionInput{Question: hostile, Options: []string{hostile}}))
	first.Text, first.Reasoning = hostile+"\n\n<div onclick=x>\n\n| "+hostile+
		" |\n|-|\n| <img src=x> |\n\n```\"><img src=x>\n</pre><img src=x>\n```\n<http://127.0.0.1/>\x1b]0;t\a", hostile
	s := start(t, profile("ask"), first, write(file, hostile+"\x1b[2J\u202e\n"),
		scripted.Use("view", encoded(map[string]string{"file_path": file})), scripted.Say("done"))
	at := s.do("prompt", page.Place{}, "text", hostile)
	chat := s.open(at)
	for _, card := range []string{`aria-label="Question"`, `aria-label="Approval"`} {
		key := chat.question("asks", card)
		wantInert(t, card, chat.html("asks"), 0)
		if asked := chat.html("asks"); strings.Contains(card, "Approval") && !strings.Contains(asked, `\x1b[2J\u202e`) {
			t.Errorf("what is to be approved hides something:\n%s", asked)
		}
		s.do("answer", at, "question", key, "decision", "allow", "text", hostile)
	}
	s.ended(at, 1)
	chat.shows("content", "<p>done</p>")
	for _, region := range []string{"content", "heading", "sessions", "facts"} {
		wantInert(t, region, chat.html(region), 0)
	}
	wantInert(t, "the timeline", s.open(page.Place{Session: at.Session, View: page.Timeline}).shows("content", "turn.finished"), 0)
	s.do("comment", at, "path", file, "text", hostile)
	s.do("rename", at, "title", hostile[:60])
	wantInert(t, "the changes", s.open(page.Place{Session: at.Session, View: page.Changes}).shows("content", "Your comment"), 0)
	wantInert(t, "the board", s.open(page.Place{View: page.Tasks}).shows("content", "1 file"), 0)
	wantInert(t, "the export", exported(s.Kamaji, at.Session), 1)

	if got := s.send(s.request("stop", page.Place{Session: hostile}, fields())); !strings.HasPrefix(got.header.Get("Content-Type"),
		"text/plain") {
		t.Errorf("a refusal is %s", got.header.Get("Content-Type"))
	}
	if results := kamajitest.Of[events.ToolFinished](s.Events(at.Session)); results[len(results)-1].Status != events.StatusOK {
		t.Errorf("the file was not shown: %+v", results)
	}
}
