package providers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/config"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/providers"
)

const (
	key        = "sk-test-0123456789abcdef0123456789"
	signature  = "c2lnbmVk"
	vertexBase = "/v1/projects/p/locations/global/publishers/anthropic"
)

var (
	apis   = []string{"chat", "responses", "anthropic", "ollama"}
	routes = map[string]string{"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "anthropic",
		"/api/chat": "ollama", vertexBase + "/models/claude-opus-5:streamRawPredict": "anthropic"}
)

// TestMain sends whatever is not for loopback to a proxy that refuses it, so that
// no fault can take a test to a real provider.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.NotFoundHandler())
	defer proxy.Close()
	for name, value := range map[string]string{"HTTP_PROXY": proxy.URL, "HTTPS_PROXY": proxy.URL, "NO_PROXY": "localhost"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

type object = map[string]any

// received is a request for a reply.
type received struct {
	api    string
	body   string
	header http.Header
}

// key is the credential that was sent. A gateway for Anthropic's API gets it in a header of its own.
func (r received) key() string {
	return r.header.Get("X-Api-Key") + strings.TrimPrefix(r.header.Get("Authorization"), "Bearer ")
}

// answer writes the response to a request in some API.
type answer func(w http.ResponseWriter, r *http.Request, api string)

// site is a server that speaks every API, and a config in which it is every provider.
type site struct {
	testing.TB
	url   string
	env   map[string]string
	pages map[string]string // by path
	quick answer            // if set, it is given with no look at the request

	mu       sync.Mutex
	answers  []answer // the last is given again and again
	requests []received
	asked    []string // the other paths
}

func newSite(t testing.TB, answers ...answer) *site {
	s := &site{TB: t, answers: answers, pages: map[string]string{
		"/api/tags": `{"models":[{"name":"m"}]}`,
		"/api/show": `{"capabilities":["completion","tools","vision","thinking"],` +
			`"model_info":{"general.architecture":"x","x.context_length":40960}}`,
	}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	s.env = map[string]string{
		"KAMAJI_HOME": t.TempDir(), "OLLAMA_HOST": s.url, "OLLAMA_API_KEY": key, "PATH": t.TempDir(),
		"OPENAI_BASE_URL": s.url + "/v1", "OPENAI_API_KEY": key, "ANTHROPIC_BASE_URL": s.url, "ANTHROPIC_API_KEY": key,
	}
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	api := routes[r.URL.Path]
	if s.quick != nil && api != "" {
		_, _ = io.Copy(io.Discard, r.Body)
		s.quick(w, r, api)
		return
	}
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	if api == "" {
		defer s.mu.Unlock()
		s.asked = append(s.asked, r.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		if page, found := s.pages[r.URL.Path]; found {
			fmt.Fprint(w, page)
		} else {
			http.Error(w, `{"error":"no such model or route"}`, http.StatusNotFound)
		}
		return
	}
	next := s.answers[min(len(s.requests), len(s.answers)-1)]
	s.requests = append(s.requests, received{api: api, body: string(body), header: r.Header})
	s.mu.Unlock()
	if !json.Valid(body) {
		s.Errorf("a request is not JSON: %s", body)
	}
	next(w, r, api)
}

func (s *site) request(n int) received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[(n+len(s.requests))%len(s.requests)]
}

func (s *site) configure(toml string) {
	must(s, os.WriteFile(filepath.Join(s.env["KAMAJI_HOME"], "config.toml"), []byte(strings.ReplaceAll(toml, "$URL", s.url)), 0o600))
}

func (s *site) config() *config.Config {
	c, err := config.Load(s.TempDir(), func(name string) string { return s.env[name] }, nil)
	must(s, err)
	return c
}

func (s *site) environ() (environ []string) {
	for name, value := range s.env {
		environ = append(environ, name+"="+value)
	}
	return environ
}

func (s *site) set() *providers.Set { return providers.New(s.config(), s.environ()) }

func (s *site) open(name string) models.Model {
	s.Helper()
	model, err := s.set().Open(s.Context(), name)
	must(s, err)
	return model
}

// speak opens the model "m", or another, through an API.
func (s *site) speak(api string, name ...string) models.Model {
	s.Helper()
	if api == "chat" || api == "responses" {
		s.env["KAMAJI_OPENAI_API"], api = api, "openai"
	}
	return s.open(api + "/" + append(name, "m")[0])
}

func eachAPI(t *testing.T, test func(t *testing.T, api string)) {
	for _, api := range apis {
		t.Run(api, func(t *testing.T) { test(t, api) })
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holds(t testing.TB, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("%s is missing, or out of order, in:\n%s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%s should not be in:\n%s", part, text)
		}
	}
}

// chat is a conversation, kept as the agent loop keeps one.
type chat struct {
	testing.TB
	models.Request
	model           models.Model
	shown, thoughts string
}

func newTalk(t testing.TB, model models.Model) *chat {
	c := &chat{TB: t, model: model, Request: models.Request{
		Session: "s1", System: "Be brief.",
		Tools: []events.ToolSchema{{Name: "view", Description: "Shows a file.",
			Schema: json.RawMessage(`{"type":"object","properties":{"z":{"type":"string"},"a":{"minimum":1}}}`)}},
		Blob: func(_ context.Context, hash string) ([]byte, error) { return []byte(hash), nil },
	}}
	c.add(models.Message{Role: models.User, Text: "go"})
	return c
}

func (c *chat) add(message models.Message) {
	message.Seq = uint64(len(c.Messages) + 1)
	c.Messages = append(c.Messages, &message)
}

func (c *chat) try(ctx context.Context) (events.ModelReplied, error) {
	c.shown, c.thoughts = "", ""
	return c.model.Reply(ctx, c.Request, func(delta models.Delta) {
		if delta.Reasoning {
			c.thoughts += delta.Text
		} else {
			c.shown += delta.Text
		}
	})
}

// step gets a reply, and adds it with a result for each call.
func (c *chat) step(images ...events.Image) events.ModelReplied {
	c.Helper()
	reply, err := c.try(c.Context())
	must(c, err)
	for i := range reply.Calls {
		if reply.Calls[i].ID == "" {
			reply.Calls[i].ID = fmt.Sprintf("made_%d_%d", len(c.Messages), i)
		}
	}
	c.add(models.Message{Role: models.Assistant, Text: reply.Text, Reasoning: reply.Reasoning, Opaque: reply.Opaque, Calls: reply.Calls})
	for _, call := range reply.Calls {
		c.add(models.Message{Role: models.Tool, Text: "result of " + call.ID, Answers: call, Images: images})
	}
	return reply
}

func (c *chat) fails(kind events.FailureKind, words ...string) models.Failure {
	c.Helper()
	reply, err := c.try(c.Context())
	failure, ok := errors.AsType[*models.Failure](err)
	if !ok || failure.Kind != kind {
		c.Fatalf("got %+v and the error %#v, want a %s failure", reply, err, kind)
	}
	if reply.Text != "" || reply.Calls != nil {
		c.Errorf("a part of a failed reply was kept: %+v", reply)
	}
	holds(c, failure.Message, words...)
	return *failure
}

func summary(calls []events.Call) string {
	var all []string
	for _, call := range calls {
		all = append(all, strings.TrimSpace(fmt.Sprintf("%s%s %s", call.Name, []byte(call.Input), call.Malformed)))
	}
	return strings.Join(all, "; ")
}
