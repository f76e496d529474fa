package mcp_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

const token = "token-0123456789abcdef"

var signedIn = map[string]string{"Authorization": "Bearer " + token}

func shouter(*http.Request) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "far", Version: "2"}, nil)
	type input struct {
		Text string `json:"text"`
	}
	sdk.AddTool(server, &sdk.Tool{Name: "shout"},
		func(_ context.Context, _ *sdk.CallToolRequest, in input) (*sdk.CallToolResult, any, error) {
			return &sdk.CallToolResult{
				Content: []sdk.Content{&sdk.TextContent{Text: strings.ToUpper(in.Text) + " from " + token}},
			}, nil, nil
		})
	return server
}

// guarded serves those who have the token.
func guarded(t *testing.T, handler func() http.Handler) *httptest.Server {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != signedIn["Authorization"] {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler().ServeHTTP(w, r)
	}))
	t.Cleanup(func() { site.CloseClientConnections(); site.Close() })
	return site
}

func TestEveryFormOfHTTP(t *testing.T) {
	t.Parallel()
	for path, handler := range map[string]http.Handler{
		"/session":   sdk.NewStreamableHTTPHandler(shouter, nil),
		"/stateless": sdk.NewStreamableHTTPHandler(shouter, &sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true}),
		"/sse":       sdk.NewSSEHandler(shouter, nil),
	} {
		address := guarded(t, func() http.Handler { return handler }).URL + path
		k := siteWith(t, entries{"s": {URL: address, Headers: signedIn}, "stranger": {URL: address}}).Start(app.Services{})
		kt.Expect(t, k.Tool("mcp__s__shout", `{"text":"hi"}`), ok, "HI from [masked:Authorization]")
		kt.Expect(t, k.Tool("mcp__stranger__shout", "{}"), failed, "HTTP 401", "headers")
		share(k, protocol.ServerStart{Name: "s"})
		expectShout(k)
	}
}

func TestARemoteServerThatRestartsOrGoes(t *testing.T) {
	t.Parallel()
	var current atomic.Pointer[sdk.StreamableHTTPHandler]
	current.Store(sdk.NewStreamableHTTPHandler(shouter, nil))
	far := guarded(t, func() http.Handler { return current.Load() })
	k := startWith(t, mcpconfig.Entry{URL: far.URL + "/mcp?key=short", Headers: signedIn})
	expectShout(k)
	current.Store(sdk.NewStreamableHTTPHandler(shouter, nil))
	expectShout(k)
	kt.Must(t, far.Listener.Close())
	far.CloseClientConnections()
	result := k.Tool("mcp__s__shout", `{"text":"hi"}`)
	kt.Lacks(t, result, "key=short")
	if result.Status == ok {
		t.Errorf("it answered: %s", result.Output)
	}
}

func TestACallIsNotRepeatedWhenItsSessionIsLostHalfWay(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	sound := sdk.NewStreamableHTTPHandler(shouter, nil)
	far := guarded(t, func() http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			switch {
			case bytes.Contains(body, []byte("tools/call")):
				calls.Add(1)
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = io.WriteString(w, "id: 1\nretry: 1\ndata: \n\n")
			case r.Header.Get("Last-Event-ID") != "":
				http.NotFound(w, r)
			default:
				sound.ServeHTTP(w, r)
			}
		})
	})
	kt.Expect(t, startWith(t, mcpconfig.Entry{URL: far.URL, Headers: signedIn}).Tool("mcp__s__shout", `{"text":"hi"}`), unknown)
	if calls.Load() != 1 {
		t.Errorf("it was called %d times", calls.Load())
	}
}

func TestHeadersFollowNoRedirectToAnotherHost(t *testing.T) {
	t.Parallel()
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other host was reached") }))
	defer other.Close()
	far := guarded(t, func() http.Handler { return http.RedirectHandler(other.URL, http.StatusTemporaryRedirect) })
	kt.Expect(t, startWith(t, mcpconfig.Entry{URL: far.URL, Headers: signedIn}).Tool("mcp__s__shout", "{}"), failed, "could not be started")
}
