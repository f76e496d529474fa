package acp

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	maxSessions = 100 // that are open at once
	pageSize    = 100
	titleLength = 80
)

func (a *agent) NewSession(ctx context.Context, request sdk.NewSessionRequest) (sdk.NewSessionResponse, error) {
	s, err := a.open(ctx, "", request.Cwd, request.McpServers)
	if err != nil {
		return sdk.NewSessionResponse{}, coded(err)
	}
	modes, options := s.announce(ctx)
	return sdk.NewSessionResponse{SessionId: s.id, Modes: modes, ConfigOptions: options}, nil
}

func (a *agent) LoadSession(ctx context.Context, request sdk.LoadSessionRequest) (sdk.LoadSessionResponse, error) {
	s, err := a.reopen(ctx, request.SessionId, request.Cwd, request.McpServers)
	if err != nil {
		return sdk.LoadSessionResponse{}, coded(err)
	}
	s.replay()
	modes, options := s.announce(ctx)
	return sdk.LoadSessionResponse{Modes: modes, ConfigOptions: options}, nil
}

func (a *agent) ResumeSession(ctx context.Context, request sdk.ResumeSessionRequest) (sdk.ResumeSessionResponse, error) {
	s, err := a.reopen(ctx, request.SessionId, request.Cwd, request.McpServers)
	if err != nil {
		return sdk.ResumeSessionResponse{}, coded(err)
	}
	modes, options := s.announce(ctx)
	return sdk.ResumeSessionResponse{Modes: modes, ConfigOptions: options}, nil
}

func (a *agent) CloseSession(_ context.Context, request sdk.CloseSessionRequest) (closed sdk.CloseSessionResponse, _ error) {
	a.mu.Lock()
	s := a.sessions[request.SessionId]
	delete(a.sessions, request.SessionId)
	a.mu.Unlock()
	if s == nil {
		return closed, notOpen(request.SessionId)
	}
	s.close()
	return closed, nil
}

func (a *agent) find(id sdk.SessionId) (*session, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.sessions[id] == nil {
		return nil, notOpen(id)
	}
	return a.sessions[id], nil
}

func notOpen(id sdk.SessionId) error {
	return failure(codeNotFound, "session %q is not open; load it, or start a new one", text.OneLine(string(id), titleLength))
}

func (a *agent) reopen(ctx context.Context, id sdk.SessionId, folder string, servers []sdk.McpServer) (*session, error) {
	s, _ := a.find(id)
	switch {
	case id == "":
		return nil, invalid("the session's id is empty; session/list gives the ids")
	case s == nil:
		return a.open(ctx, id, folder, servers)
	case realPath(folder) != s.client.Config.Workspace:
		return nil, elsewhere(id, s.client.Config.Workspace)
	}
	s.addServers(ctx, servers)
	return s, nil
}

func elsewhere(id sdk.SessionId, workspace string) error {
	return invalid("session %s belongs to %s; open that folder to go on with it", id, workspace)
}

// realPath is a folder as the ledger names it.
func realPath(folder string) string {
	resolved, _ := filepath.EvalSymlinks(folder)
	return cmp.Or(resolved, filepath.Clean(folder))
}

// open opens a recorded session or, with no id, a new one. Each has its own services, so it reads the
// config and trust as they are now, and shares no MCP server or background job with another.
func (a *agent) open(ctx context.Context, id sdk.SessionId, folder string, servers []sdk.McpServer) (*session, error) {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() || !filepath.IsAbs(folder) {
		return nil, invalid("cwd must be the absolute path of a folder that exists, and %q is not", text.Head(folder, 4096))
	}
	c, release, err := a.Open(ctx, folder)
	if err != nil {
		return nil, err
	}
	summary, err := findSession(ctx, c, id)
	if err != nil {
		release()
		return nil, err
	}
	s := newSession(a, c, release, summary, folder)
	if err = s.prepare(ctx, servers); err == nil {
		err = a.keep(s)
	}
	if err != nil {
		s.leave()
	}
	return s, err
}

func findSession(ctx context.Context, c *client.Client, id sdk.SessionId) (client.Summary, error) {
	if id == "" {
		return c.NewSession(), nil
	}
	summary, err := c.TopLevel(ctx, string(id))
	switch {
	case client.IsInvalid(err):
		return summary, failure(codeNotFound, "%v", err)
	case err != nil:
		return summary, err
	case summary.ID != string(id):
		return summary, failure(codeNotFound, "give the session's whole id, such as %s", summary.ID)
	case summary.Workspace != c.Config.Workspace:
		return summary, elsewhere(id, summary.Workspace)
	}
	return summary, nil
}

func (a *agent) keep(s *session) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.sessions == nil:
		return errors.New("the editor has gone")
	case a.sessions[s.id] != nil:
		return invalid("another request has just opened session %s; use it, or load it again", s.id)
	case len(a.sessions) >= maxSessions:
		return invalid("%d sessions are open, which is the limit; close one, or restart the agent", maxSessions)
	}
	a.sessions[s.id] = s
	return nil
}

// ListSessions pages by start time, which does not change while the editor reads on.
func (a *agent) ListSessions(ctx context.Context, request sdk.ListSessionsRequest) (page sdk.ListSessionsResponse, _ error) {
	folder, cursor := *cmp.Or(request.Cwd, new("")), *cmp.Or(request.Cursor, new(""))
	before, err := strconv.ParseInt(cursor, 10, 64)
	if cursor != "" && err != nil {
		return page, invalid("the cursor is not one that session/list gave; leave it out to start again")
	} else if folder != "" && !filepath.IsAbs(folder) {
		return page, invalid("cwd must be an absolute path; leave it out to list all sessions")
	}
	c, err := a.Records(ctx)
	if err != nil {
		return page, coded(err)
	}
	sessions, err := c.Sessions(ctx)
	workspace := realPath(folder)
	sessions = slices.DeleteFunc(sessions, func(s client.Summary) bool {
		return s.Parent != nil || s.Kind != events.KindChat || folder != "" && s.Workspace != workspace ||
			cursor != "" && s.Started.UnixNano() >= before
	})
	slices.SortStableFunc(sessions, func(a, b client.Summary) int { return b.Started.Compare(a.Started) })
	page.Sessions = []sdk.SessionInfo{}
	for i, s := range sessions {
		if i >= pageSize && !s.Started.Equal(sessions[i-1].Started) {
			page.NextCursor = new(strconv.FormatInt(sessions[i-1].Started.UnixNano(), 10))
			break
		}
		page.Sessions = append(page.Sessions, sdk.SessionInfo{
			SessionId: sdk.SessionId(s.ID), Cwd: cmp.Or(folder, s.Workspace),
			Title: new(text.OneLine(s.Title, titleLength)), UpdatedAt: new(s.Updated.UTC().Format(time.RFC3339)),
		})
	}
	return page, coded(err)
}

func givenServers(servers []sdk.McpServer) (given []client.GivenServer) {
	remote := func(name, transport, address string, headers []sdk.HttpHeader) {
		server := client.GivenServer{Name: name, Transport: transport, URL: address, Headers: map[string]string{}}
		for _, header := range headers {
			server.Headers[header.Name] = header.Value
		}
		given = append(given, server)
	}
	for _, server := range servers {
		switch {
		case server.Http != nil:
			remote(server.Http.Name, "http", server.Http.Url, server.Http.Headers)
		case server.Sse != nil:
			remote(server.Sse.Name, "sse", server.Sse.Url, server.Sse.Headers)
		case server.Acp != nil: // it was not offered, and is skipped with its reason
			remote(server.Acp.Name, "acp", "", nil)
		case server.Stdio != nil:
			local := server.Stdio
			env := map[string]string{}
			for _, variable := range local.Env {
				env[variable.Name] = variable.Value
			}
			given = append(given, client.GivenServer{
				Name: local.Name, Transport: "stdio", Command: local.Command, Args: local.Args, Env: env,
			})
		}
	}
	return given
}
