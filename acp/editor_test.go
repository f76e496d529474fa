package acp_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/acp"
	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models"
	"github.com/kamaji/kamaji/models/scripted"
)

// editor is the other end of one `kamaji acp`.
type editor struct {
	sdk.Client // the methods that the agent never calls
	*sdk.ClientSideConnection
	*kamajitest.Kamaji
	t       *testing.T
	session sdk.SessionId
	exit    func()

	// permit and fill answer the agent's requests.
	permit func(context.Context, sdk.RequestPermissionRequest) sdk.PermissionOptionId
	fill   func(*sdk.CreateElicitationForm) map[string]sdk.ElicitationContentValue

	mu      sync.Mutex
	updates []sdk.SessionUpdate
	asked   []sdk.RequestPermissionRequest
}

func play(replies ...events.ModelReplied) models.Opener {
	return scripted.Model{Script: scripted.Steps(replies...)}.Open
}

func siteIn(t *testing.T, profile string) *kamajitest.Site {
	site := kamajitest.NewSite(t)
	site.Flags["profile"] = []string{profile}
	return site
}

func options(site *kamajitest.Site, first *kamajitest.Kamaji, open models.Opener) acp.Options {
	return acp.Options{
		Log:     slog.New(slog.DiscardHandler),
		Records: func(context.Context) (*client.Client, error) { return first.Client, nil },
		Open: func(_ context.Context, folder string) (*client.Client, func(), error) {
			there := *site
			there.Workspace = folder
			k := there.Start(app.Services{Attended: true, Models: open})
			return k.Client, k.Close, nil
		},
	}
}

func connect(t *testing.T, site *kamajitest.Site, open models.Opener) *editor {
	e := &editor{t: t, Kamaji: site.Start(app.Services{})}
	served := options(site, e.Kamaji, open)
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	served.In, served.Out = in, out
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := acp.Serve(context.Background(), served); err != nil {
			t.Error(err)
		}
	})
	e.exit = func() {
		_ = requests.Close()
		serving.Wait()
		_ = out.Close()
	}
	t.Cleanup(e.exit)
	e.ClientSideConnection = sdk.NewClientSideConnection(e, requests, replies)
	e.SetLogger(served.Log)
	return e
}

// start connects, and opens a new session.
func start(t *testing.T, site *kamajitest.Site, open models.Opener) *editor {
	e := connect(t, site, open)
	created, err := e.newSession(site.Workspace)
	kamajitest.Must(t, err)
	e.session = created.SessionId
	return e
}

func (e *editor) newSession(folder string) (sdk.NewSessionResponse, error) {
	return e.NewSession(e.t.Context(), sdk.NewSessionRequest{Cwd: folder, McpServers: []sdk.McpServer{}})
}

func (e *editor) load(session sdk.SessionId, folder string) error {
	e.session = session
	_, err := e.LoadSession(e.t.Context(), sdk.LoadSessionRequest{SessionId: session, Cwd: folder, McpServers: []sdk.McpServer{}})
	return err
}

func (e *editor) SessionUpdate(_ context.Context, notice sdk.SessionNotification) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.updates = append(e.updates, notice.Update)
	return nil
}

func (e *editor) RequestPermission(ctx context.Context, request sdk.RequestPermissionRequest) (r sdk.RequestPermissionResponse, _ error) {
	e.mu.Lock()
	e.asked = append(e.asked, request)
	e.mu.Unlock()
	if e.permit == nil {
		return r, errors.New("nobody is here")
	}
	r.Outcome.Selected = &sdk.RequestPermissionOutcomeSelected{OptionId: e.permit(ctx, request)}
	return r, nil
}

func (e *editor) CreateElicitation(_ context.Context, request sdk.CreateElicitationRequest) (sdk.CreateElicitationResponse, error) {
	return sdk.CreateElicitationResponse{Accept: &sdk.CreateElicitationAccept{Action: "accept", Content: e.fill(request.Form)}}, nil
}

// picks answers each request with the option whose name starts so.
func (e *editor) picks(name string) {
	e.permit = func(_ context.Context, request sdk.RequestPermissionRequest) sdk.PermissionOptionId {
		at := slices.IndexFunc(request.Options, func(o sdk.PermissionOption) bool { return strings.HasPrefix(o.Name, name) })
		return request.Options[at].OptionId
	}
}

func (e *editor) send(blocks ...sdk.ContentBlock) (sdk.PromptResponse, error) {
	return e.Prompt(e.t.Context(), sdk.PromptRequest{SessionId: e.session, Prompt: blocks})
}

func (e *editor) say(words string, want sdk.StopReason) {
	e.t.Helper()
	if response, err := e.send(sdk.TextBlock(words)); err != nil || response.StopReason != want {
		e.t.Fatalf("%q stopped with %q and %v, after:\n%s", words, response.StopReason, err, e.said())
	}
}

// meanwhile sends a prompt, and returns a function that waits for its response.
func (e *editor) meanwhile(words string) func() sdk.StopReason {
	stopped := make(chan sdk.StopReason, 1)
	go func() {
		response, _ := e.send(sdk.TextBlock(words))
		stopped <- response.StopReason
	}()
	return func() sdk.StopReason { return <-stopped }
}

func (e *editor) set(option, value string) error {
	_, err := e.SetSessionConfigOption(e.t.Context(), sdk.SetSessionConfigOptionRequest{ValueId: &sdk.SetSessionConfigOptionValueId{
		SessionId: e.session, ConfigId: sdk.SessionConfigId(option), Value: sdk.SessionConfigValueId(value),
	}})
	return err
}

func (e *editor) received() []sdk.SessionUpdate {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.updates)
}

func (e *editor) said() (all string) {
	for _, update := range e.received() {
		if chunk := update.AgentMessageChunk; chunk != nil {
			all += chunk.Content.Text.Text
		}
	}
	return all
}

// calls folds the updates as an editor does.
func (e *editor) calls() (calls []*sdk.SessionUpdateToolCall) {
	for _, update := range e.received() {
		if update.ToolCall != nil {
			calls = append(calls, new(*update.ToolCall))
		} else if changed := update.ToolCallUpdate; changed != nil {
			call := calls[slices.IndexFunc(calls, func(c *sdk.SessionUpdateToolCall) bool { return c.ToolCallId == changed.ToolCallId })]
			call.Title, _ = changed.Title.Value()
			call.Kind, _ = changed.Kind.Value()
			call.Status, _ = changed.Status.Value()
			call.Content, _ = changed.Content.Value()
			call.Locations, _ = changed.Locations.Value()
		}
	}
	return calls
}

func (e *editor) await(piece string) {
	e.t.Helper()
	kamajitest.Eventually(e.t, piece, func() bool { return strings.Contains(asJSON(e.received()), piece) })
}

func (e *editor) recorded() []events.Event { return e.Events(string(e.session)) }

func asJSON(value any) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	return out.String()
}

func has(t *testing.T, whole string, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if !strings.Contains(whole, piece) {
			t.Errorf("%q is not in:\n%s", piece, whole)
		}
	}
}

func fails(t *testing.T, err error, code int, pieces ...string) {
	t.Helper()
	refusal := new(sdk.RequestError)
	if !errors.As(err, &refusal) || refusal.Code != code {
		t.Errorf("got %v, want the code %d", err, code)
	}
	has(t, refusal.Message, pieces...)
}
