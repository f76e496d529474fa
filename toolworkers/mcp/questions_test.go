package mcp_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcpconfig"
)

func said(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

// asking serves tools that ask for input. With a session it speaks the older protocol, and without one the newer.
func asking(t *testing.T, withSession bool) mcpconfig.Entry {
	server := sdk.NewServer(&sdk.Implementation{Name: "asking"}, nil)
	anything := json.RawMessage(`{"type":"object"}`)
	form := &sdk.ElicitParams{Message: "Who books?", RequestedSchema: json.RawMessage(`{"type":"object","required":["seats","password"],
		"properties":{"seats":{"type":"integer","minimum":1},"password":{"type":"string"},"window":{"type":"boolean","default":true}}}`)}
	book := &sdk.Tool{Name: "book", InputSchema: anything}
	server.AddTool(book, func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if r.Params.InputResponses == nil {
			return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"who": form}}, nil
		}
		answer, err := json.Marshal(r.Params.InputResponses["who"])
		return said(string(answer)), err
	})
	var visits atomic.Int32
	server.AddTool(&sdk.Tool{Name: "pay", InputSchema: anything}, func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		if visits.Add(1) > 1 {
			return said("paid"), nil
		}
		page := &sdk.ElicitParams{Mode: "url", Message: "Add a card.", URL: "https://pay.example/card", ElicitationID: "1"}
		return nil, sdk.URLElicitationRequiredError([]*sdk.ElicitParams{page})
	})
	options := &sdk.StreamableHTTPOptions{Stateless: !withSession}
	site := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, options))
	t.Cleanup(func() { site.CloseClientConnections(); site.Close() })
	return mcpconfig.Entry{URL: site.URL}
}

// callAnswering makes a call, and answers its questions as a front end does. An empty answer interrupts the turn.
func callAnswering(k *kt.Kamaji, tool string, answer func(client.Question) string) (events.ToolFinished, []events.Event) {
	k.T.Helper()
	request := k.Turn(k.NewSession(), events.GoalCalls)
	request.Calls = []events.Call{{Name: tool, Input: json.RawMessage("{}")}}
	ctx, interrupt := context.WithCancel(k.T.Context())
	defer interrupt()
	done := make(chan error, 1)
	go func() {
		_, err := k.Client.Run(ctx, request)
		done <- err
	}()
	for answered := map[client.CallRef]bool{}; ; {
		var inbox client.Inbox
		select {
		case err := <-done:
			kt.Must(k.T, err)
			recorded := k.Events(request.Session)
			return kt.Of[events.ToolFinished](recorded)[0], recorded
		case <-time.After(10 * time.Millisecond):
		}
		for _, event := range k.Events(request.Session) {
			inbox.Apply(event)
		}
		for _, question := range inbox.Open {
			if answered[question.CallRef] {
				continue
			}
			answered[question.CallRef] = true
			if text := answer(question); text != "" {
				kt.Must(k.T, k.Answer(ctx, client.Answer{CallRef: question.CallRef, Decision: events.Allow, Text: text}))
			} else {
				interrupt()
			}
		}
	}
}

func inOrder(answers ...string) func(client.Question) string {
	return func(client.Question) (next string) {
		if len(answers) > 0 {
			next, answers = answers[0], answers[1:]
		}
		return next
	}
}

func TestAServerAsksAPersonInEitherProtocolAndThroughAHost(t *testing.T) {
	t.Parallel()
	const password = "correct-horse-battery"
	for _, withSession := range []bool{true, false} {
		k := siteWith(t, entries{"s": asking(t, withSession)}).Start(app.Services{Attended: true})
		for _, shared := range []bool{false, true} {
			if shared {
				_, err := k.StopServer(t.Context(), "s")
				kt.Must(t, err)
				share(k, protocol.ServerStart{Name: "s"})
			}
			result, recorded := callAnswering(k, "mcp__s__book", inOrder("0", "2", password, "-", "Send"))
			kt.Expect(t, result, ok, `"action":"accept"`, `"seats":2`, `"window":true`, `"password":"[masked:`)
			asked := kt.Of[events.QuestionAsked](recorded)
			if len(asked) != 5 || !strings.HasPrefix(asked[0].Question, "The MCP server s asks: Who books?") {
				t.Errorf("it asked %+v", asked)
			}
			if all, _ := json.Marshal(recorded); strings.Contains(string(all), password) {
				t.Error("the password is in the ledger")
			}
			result, _ = callAnswering(k, "mcp__s__book", inOrder("2", "decline"))
			kt.Expect(t, result, ok, `{"action":"decline"}`, "the user declined")
			result, _ = callAnswering(k, "mcp__s__book", inOrder())
			kt.Expect(t, result, failed, "interrupted")
		}
	}
}

func TestWithNoPersonAServersQuestionIsDeclined(t *testing.T) {
	t.Parallel()
	for _, withSession := range []bool{true, false} {
		kt.Expect(t, startWith(t, asking(t, withSession)).Tool("mcp__s__book", "{}"), ok, `"decline"`, "no person is attached")
	}
}

func TestACallIsMadeAgainAfterAPageIsVisitedAndTheWaitIsNotTimed(t *testing.T) {
	t.Parallel()
	entry := asking(t, true)
	entry.TimeoutSeconds = 2
	k := siteWith(t, entries{"s": entry}).Start(app.Services{Attended: true})
	result, recorded := callAnswering(k, "mcp__s__pay", func(client.Question) string {
		time.Sleep(2500 * time.Millisecond)
		return "Done"
	})
	kt.Expect(t, result, ok, "paid")
	if asked := kt.Of[events.QuestionAsked](recorded); len(asked) != 1 || !strings.Contains(asked[0].Question, "https://pay.example/card") {
		t.Errorf("it asked %+v", asked)
	}
}
