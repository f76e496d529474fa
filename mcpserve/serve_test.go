package mcpserve_test

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	kt "github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/mcpserve"
	"github.com/kamaji/kamaji/models/scripted"
)

type peer struct {
	*kt.Kamaji
	session *mcp.ClientSession
}

func connect(k *kt.Kamaji) peer {
	ours, theirs := mcp.NewInMemoryTransports()
	ended := make(chan error, 1)
	go func() { ended <- mcpserve.Serve(context.Background(), k.Client, ours) }()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "teapot"}, nil).Connect(k.T.Context(), theirs, nil)
	kt.Must(k.T, err)
	k.T.Cleanup(func() { _, _ = session.Close(), <-ended })
	return peer{k, session}
}

func (c peer) expect(name string, input kt.Input, failed bool, piece string) *mcp.CallToolResult {
	c.T.Helper()
	result, err := c.session.CallTool(c.T.Context(), &mcp.CallToolParams{Name: name, Arguments: input})
	kt.Must(c.T, err)
	if text := textOf(result); result.IsError != failed || !strings.Contains(text, piece) {
		c.T.Fatalf("%s gave %v: %s\nwant %v, with %q", name, result.IsError, text, failed, piece)
	}
	return result
}

func textOf(result *mcp.CallToolResult) string { return result.Content[0].(*mcp.TextContent).Text }

func (c peer) recorded() []events.Event {
	all, err := c.Ledger.Events(c.T.Context(), ledger.All())
	kt.Must(c.T, err)
	return all
}

func TestItOffersWhatTheProfileCouldAllowAndNeedsNoModel(t *testing.T) {
	site := kt.NewSite(t)
	site.Flags["profile"] = []string{"read-only"}
	site.Put(filepath.Join(site.Home, "tools", "today.yaml"), "description: The date.\ncommand: date")
	c := connect(site.Start(app.Services{}))
	listed, err := c.session.ListTools(t.Context(), nil)
	kt.Must(t, err)
	for name, want := range map[string]bool{
		"view": true, "recall": true, "skill": true, "today": true, "file_write": false, "task": false,
		"question": false, "tool_run": false,
	} {
		if slices.ContainsFunc(listed.Tools, func(tool *mcp.Tool) bool { return tool.Name == name }) != want {
			t.Errorf("%s is offered: %v", name, !want)
		}
	}
	if _, err := c.session.CallTool(t.Context(),
		&mcp.CallToolParams{Name: "task", Arguments: kt.Input{"agent": "moe", "prompt": "go"}}); err == nil {
		t.Error("a tool that is not offered was called")
	}
}

func TestCallsAreJudgedAndRecordedInOneSession(t *testing.T) {
	site := kt.NewSite(t)
	site.Flags = map[string][]string{"allow": {"write(docs/**)"}, "deny": {"read(private)"}}
	site.Put("private/a", "the secret")
	c := connect(site.Start(app.Services{}))
	c.expect("file_write", kt.Input{"path": "docs/a.md", "content": "hello"}, false, "")
	c.expect("file_write", kt.Input{"path": "main.go", "content": "x"}, true, "--allow")
	c.expect("view", kt.Input{"file_path": "private/a"}, true, "deny rule")
	c.expect("view", nil, true, "invalid input")
	c.expect("view", kt.Input{"file_path": "docs/a.md"}, false, "hello")
	recorded := c.recorded()
	turns, results := kt.Of[events.TurnStarted](recorded), kt.Of[events.ToolFinished](recorded)
	if len(kt.Of[events.SessionStarted](recorded)) != 1 || len(results) != 5 || turns[0].Client != "teapot" ||
		len(results[0].Changes) == 0 || site.Has("main.go") {
		t.Errorf("the record has %+v and %+v", turns, results)
	}
}

func TestItSearchesTheRecord(t *testing.T) {
	k := kt.NewSite(t).Play(scripted.Say("We chose SQLite for the cache."))
	k.Run("Which database?")
	connect(k).expect("recall", kt.Input{"query": "sqlite"}, false, "We chose SQLite")
}

func TestLongOutputIsPagedButNotAnotherSessions(t *testing.T) {
	c := connect(kt.NewSite(t).Start(app.Services{}))
	clipped := textOf(c.expect("shell_execute", kt.Input{"command": "seq 30000"}, false, "read_output"))
	_, id, _ := strings.Cut(clipped, `{"id":"`)
	c.expect("read_output", kt.Input{"id": id[:12]}, false, "\n100\n")
	other := c.Tool("shell_execute", "seq 200000")
	c.expect("read_output", kt.Input{"id": other.Full.Hash[:12]}, true, "no output has the id")
}

func TestAnImageArrivesAsOne(t *testing.T) {
	var picture bytes.Buffer
	kt.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 2, 2))))
	c := connect(kt.NewSite(t).Start(app.Services{}))
	c.Put("a.png", picture.String())
	result := c.expect("view", kt.Input{"file_path": "a.png"}, false, "")
	if got, ok := result.Content[len(result.Content)-1].(*mcp.ImageContent); !ok || got.MIMEType != "image/png" ||
		!bytes.Equal(got.Data, picture.Bytes()) {
		t.Errorf("got %+v", result.Content)
	}
}

func TestASlowCallHoldsNoOtherUpAndCanBeCancelled(t *testing.T) {
	c := connect(kt.NewSite(t).Start(app.Services{}))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		_, _ = c.session.CallTool(ctx, &mcp.CallToolParams{
			Name: "shell_execute", Arguments: kt.Input{"command": "touch begun; sleep 600", "timeout": 600},
		})
	}()
	kt.Eventually(t, "the command", func() bool { return c.Has("begun") })
	c.expect("shell_execute", kt.Input{"command": "echo meanwhile"}, false, "meanwhile")
	cancel()
	kt.Eventually(t, "the turn to be cancelled", func() bool {
		return slices.ContainsFunc(kt.Of[events.TurnFinished](c.recorded()), func(end events.TurnFinished) bool {
			return end.Reason == events.ReasonCancelled
		})
	})
}
