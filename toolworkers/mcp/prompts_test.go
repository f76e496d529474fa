package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/toolworkers/mcp/mcptest"
)

func TestPromptsAreListedAndFilledIn(t *testing.T) {
	t.Parallel()
	server := shouter(nil)
	prompt := &sdk.Prompt{Name: "plan.trip", Arguments: []*sdk.PromptArgument{{Name: "city", Required: true}, {Name: "wish"}}}
	server.AddPrompt(prompt, func(_ context.Context, r *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
		text := &sdk.TextContent{Text: r.Params.Arguments["city"] + "|" + r.Params.Arguments["wish"]}
		return &sdk.GetPromptResult{Messages: []*sdk.PromptMessage{{Role: "user", Content: text}}}, nil
	})
	far := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(func() { far.CloseClientConnections(); far.Close() })
	site := siteWith(t, entries{"s": {URL: far.URL}})
	list := func(k *kt.Kamaji, discover bool) []protocol.Prompt {
		prompts, err := protocol.ListPrompts.Call(t.Context(), k.Bus, protocol.PromptQuery{Discover: discover})
		kt.Must(t, err)
		return prompts
	}
	k := site.Start(app.Services{})
	if prompts := list(k, false); len(prompts) > 0 || listed(k).List[0].State != protocol.ServerStopped {
		t.Errorf("the server was asked, and gave %+v", prompts)
	}
	kt.Eventually(t, "the prompts", func() bool { return len(list(k, true)) > 0 })
	if cached := list(site.Start(app.Services{}), false); len(cached) != 1 || cached[0].Hint() != "<city> [wish]" {
		t.Errorf("another process lists %+v", cached)
	}
	for typed, want := range map[string]string{
		"Oslo":                           "Oslo|",
		`"New York" it's  "cheap"`:       `New York|it's  "cheap"`,
		`wish='no rain' Bergen`:          "Bergen|no rain",
		`Rome wish=a=b`:                  "Rome|a=b",
		"":                               "the argument city is missing; use /mcp__s__plan_trip <city> [wish]",
		"city=Rome wish=sun and the sea": "there are too many arguments",
	} {
		got, err := protocol.GetPrompt.Call(t.Context(), k.Bus, protocol.PromptRequest{Name: "mcp__s__plan_trip", Arguments: typed})
		if got != want && !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %q, %v; want %q", typed, got, err, want)
		}
	}
	_, err := protocol.GetPrompt.Call(t.Context(), k.Bus, protocol.PromptRequest{Name: "mcp__s__plan"})
	if !strings.Contains(fmt.Sprint(err), "the nearest is /mcp__s__plan_trip") {
		t.Errorf("a wrong name gave %v", err)
	}
}

func TestAnEditorsServersNeedNoFile(t *testing.T) {
	t.Parallel()
	entry, site := mcptest.Entry(t), kt.NewSite(t)
	k := site.Start(app.Services{})
	given := []client.GivenServer{{Name: "s", Command: entry.Command, Args: entry.Args, Env: map[string]string{"A": "${B}"}}, {Name: "bad"}}
	for range 2 {
		problems, err := k.AddServers(t.Context(), given)
		if err != nil || len(problems) != 1 {
			t.Fatalf("it gave %q, %v", problems, err)
		}
		expectShout(k)
	}
	expectStarts(t, entry, 1)
	if others := listed(site.Start(app.Services{})).List; len(others) > 0 || site.Has(filepath.Join(site.Home, "mcp.json")) {
		t.Errorf("another process has %+v, or a file was written", others)
	}
}
