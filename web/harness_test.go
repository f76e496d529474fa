package web

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models/scripted"
	"github.com/kamaji/kamaji/web/internal/page"
)

var must = kamajitest.Must

type flags = map[string][]string

func profile(name string) flags { return flags{"profile": {name}} }

// process starts services as one more process on a site would.
func process(site *kamajitest.Site, given flags, model scripted.Model) *kamajitest.Kamaji {
	site.Flags = given
	return site.Start(app.Services{Attended: true, Models: model.Open})
}

func playing(replies ...events.ModelReplied) scripted.Model {
	return scripted.Model{Script: scripted.Steps(replies...)}
}

// served is `kamaji web`.
type served struct {
	*kamajitest.Kamaji
	server *Server
	log    *lockedBuffer
	stop   func()
}

type lockedBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (l *lockedBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.Write(p)
}

func (l *lockedBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.String()
}

func serve(k *kamajitest.Kamaji) *served {
	s := &served{Kamaji: k, log: &lockedBuffer{}}
	ctx, stop := context.WithCancel(context.Background())
	var err error
	s.server, err = Listen(ctx, Options{Client: k.Client, Log: slog.New(slog.NewTextHandler(s.log, nil))})
	must(k.T, err)
	done := make(chan error)
	go func() { done <- s.server.Serve(ctx) }()
	s.stop = sync.OnceFunc(func() {
		stop()
		must(k.T, <-done)
	})
	k.T.Cleanup(s.stop)
	kamajitest.Eventually(k.T, "the server to be ready", func() bool { return s.server.Ready() == nil })
	return s
}

func start(t testing.TB, given flags, replies ...events.ModelReplied) *served {
	return serve(process(kamajitest.NewSite(t), given, playing(replies...)))
}

func (s *served) origin() string { return "http://" + s.server.listener.Addr().String() }

// request is one as the page makes it: a post if it has a form.
func (s *served) request(route string, at page.Place, form url.Values) *http.Request {
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.T.Context(), method,
		s.origin()+"/"+route+"?token="+s.server.token+"&"+at.Link()[1:], strings.NewReader(form.Encode()))
	must(s.T, err)
	if form != nil {
		request.Header.Set("Origin", s.origin())
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return request
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (s *served) send(request *http.Request) reply {
	s.T.Helper()
	response, err := http.DefaultClient.Do(request)
	must(s.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(s.T, err)
	return reply{response.StatusCode, response.Header, string(body)}
}

// fields takes names that alternate with their values.
func fields(pairs ...string) url.Values {
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Set(pairs[i], pairs[i+1])
	}
	return form
}

// do posts an action that has to succeed, and returns where it leads.
func (s *served) do(route string, at page.Place, pairs ...string) page.Place {
	s.T.Helper()
	got := s.send(s.request(route, at, fields(pairs...)))
	if got.status != http.StatusNoContent {
		s.T.Fatalf("%s: %d %s", route, got.status, got.body)
	}
	next, err := url.ParseQuery(strings.TrimPrefix(got.header.Get("Location"), "#"))
	must(s.T, err)
	return page.PlaceOf(next)
}

func (s *served) refuses(status int, why, route string, at page.Place, pairs ...string) {
	s.T.Helper()
	if got := s.send(s.request(route, at, fields(pairs...))); got.status != status || !strings.Contains(got.body, why) {
		s.T.Errorf("%s %q: got %d %s, want %d and %q", route, pairs, got.status, got.body, status, why)
	}
}

// tab does with a stream what the page's script does.
type tab struct {
	t       testing.TB
	mu      sync.Mutex
	regions map[string][]page.Part
	resent  int // parts that came again with the same HTML
}

func (s *served) open(at page.Place) *tab {
	response, err := http.DefaultClient.Do(s.request("stream", at, nil)) //nolint:bodyclose // the goroutine does
	must(s.T, err)
	t := &tab{t: s.T, regions: map[string][]page.Part{}}
	go func() {
		defer response.Body.Close()
		for lines := bufio.NewReader(response.Body); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			var screen page.Screen
			if json.Unmarshal(bytes.TrimPrefix(line, []byte("data: ")), &screen) == nil {
				t.apply(screen)
			}
		}
	}()
	return t
}

func (t *tab) apply(screen page.Screen) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, parts := range screen.Regions {
		had := map[string]string{}
		for _, part := range t.regions[id] {
			had[part.Key] = part.HTML
		}
		t.regions[id] = nil
		for _, part := range parts {
			switch part.HTML {
			case "":
				part.HTML = had[part.Key]
			case had[part.Key]:
				t.resent++
			}
			t.regions[id] = append(t.regions[id], part)
		}
	}
}

func (t *tab) html(region string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var out strings.Builder
	for _, part := range t.regions[region] {
		out.WriteString(part.HTML)
	}
	return out.String()
}

// shows waits until a region has some HTML, and returns all of it.
func (t *tab) shows(region, wanted string) (html string) {
	t.t.Helper()
	defer func() {
		if !strings.Contains(html, wanted) {
			t.t.Logf("%s has: %s", region, html)
		}
	}()
	kamajitest.Eventually(t.t, region+" to show "+wanted, func() bool {
		html = t.html(region)
		return strings.Contains(html, wanted)
	})
	return html
}

func (t *tab) lacks(region, unwanted string) {
	t.t.Helper()
	if html := t.html(region); strings.Contains(html, unwanted) {
		t.t.Errorf("%s shows %q:\n%s", region, unwanted, html)
	}
}

// question waits for one that shows some HTML, and returns the first one's key.
func (t *tab) question(region, wanted string) string {
	t.t.Helper()
	return regexp.MustCompile(`name="question" value="(\w+)"`).FindStringSubmatch(t.shows(region, wanted))[1]
}

func (s *served) ended(at page.Place, turns int) []events.Event {
	s.T.Helper()
	kamajitest.Eventually(s.T, "the turn to end", func() bool {
		return len(kamajitest.Of[events.TurnFinished](s.Events(at.Session))) >= turns
	})
	return s.Events(at.Session)
}

func write(name, content string) events.ModelReplied {
	input, _ := json.Marshal(map[string]string{"file_path": name, "content": content})
	return scripted.Use("write", string(input))
}

// inBackground starts a turn, and returns a function that waits for its end.
func inBackground(k *kamajitest.Kamaji, request protocol.TurnRequest) func() protocol.Outcome {
	done := make(chan protocol.Outcome, 1)
	go func() {
		outcome, _ := protocol.RunTurn.Call(k.T.Context(), k.Bus, request) // a failure leaves it with no reason
		done <- outcome
	}()
	finish := sync.OnceValue(func() protocol.Outcome { return <-done })
	k.T.Cleanup(func() { finish() })
	return finish
}

func exported(k *kamajitest.Kamaji, session string) string {
	k.T.Helper()
	family, _, err := k.Ledger.FindFamily(k.T.Context(), session, k.Workspace)
	must(k.T, err)
	var out strings.Builder
	report, err := Export(k.T.Context(), &out, k.Client, family)
	must(k.T, errors.Join(err, report.Err()))
	return out.String()
}

// hostile would run, fetch or restyle something if it became markup.
const hostile = `"><script>window.ran=1</script><img ` +
	`src=x onerror="window.ran=1"></pre></title><style>*{display:none}</style> [l](javascript:ran=1) ![i](http://127.0.0.1/i.png)`
