package client_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/acp"
	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/kamajitest"
)

// editorUser is shown every message of the protocol.
type editorUser struct {
	screen
	k       *kamajitest.Kamaji
	conn    *sdk.Connection
	session sdk.SessionId
	allowed chan bool
}

func openEditor(k *kamajitest.Kamaji) frontEnd {
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	log := slog.New(slog.DiscardHandler)
	open := func(context.Context, string) (*client.Client, func(), error) { return k.Client, func() {}, nil }
	inBackground(k, func(ctx context.Context) {
		_ = acp.Serve(ctx, acp.Options{In: in, Out: out, Log: log, Open: open})
		_, _ = in.Close(), out.Close()
	})
	u := &editorUser{k: k, allowed: make(chan bool, 1)}
	u.conn = sdk.NewConnection(u.handle, requests, replies)
	u.conn.SetLogger(log)
	created, err := sdk.SendRequest[sdk.NewSessionResponse](u.conn, k.T.Context(), sdk.AgentMethodSessionNew,
		sdk.NewSessionRequest{Cwd: k.Workspace, McpServers: []sdk.McpServer{}})
	kamajitest.Must(k.T, err)
	u.session = created.SessionId
	return u
}

func (u *editorUser) handle(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	_, _ = u.Write(bytes.ReplaceAll(params, []byte(`"status":"failed"`), nil)) // the protocol has no other for an interrupted call
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, nil
	}
	selected := &sdk.RequestPermissionOutcomeSelected{OptionId: map[bool]sdk.PermissionOptionId{true: "allow", false: "deny"}[<-u.allowed]}
	return sdk.RequestPermissionResponse{Outcome: sdk.RequestPermissionOutcome{Selected: selected}}, nil
}

func (u *editorUser) reply(line string) {
	inBackground(u.k, func(ctx context.Context) {
		_ = u.conn.SendRequestNoResult(ctx, sdk.AgentMethodSessionPrompt,
			sdk.PromptRequest{SessionId: u.session, Prompt: []sdk.ContentBlock{sdk.TextBlock(line)}})
	})
}

func (u *editorUser) start(events.Call)  { u.reply("go") }
func (u *editorUser) approve(allow bool) { u.allowed <- allow }

func (u *editorUser) interrupt() {
	err := u.conn.SendNotification(u.k.T.Context(), sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: u.session})
	kamajitest.Must(u.k.T, err)
}
