package web

import (
	"context"
	"net/url"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/web/internal/page"
)

// topLevel reads the session at a place again.
func (s *Server) topLevel(ctx context.Context, at page.Place) (client.Summary, error) {
	o, err := s.sessionList.current(ctx)
	if err != nil {
		return client.Summary{}, err
	}
	shown, exists := o.sessions[at.Session]
	if !exists {
		return shown, noSession(at)
	}
	return o.sessions[shown.Root], nil
}

// task starts a session that works in a copy, in a process of its own.
func (s *Server) task(ctx context.Context, _ page.Place, form url.Values) (string, error) {
	session := s.options.Client.NewSession()
	request := s.options.Client.RunTurn(session)
	request.Message.Text, request.Isolate, request.Detach = form.Get("text"), true, true
	if strings.TrimSpace(request.Message.Text) == "" {
		return "", client.Invalid("Say what the task is first.")
	}
	return session.ID, s.turns.start(ctx, session, request)
}

// rename needs no permission check, since no agent sees a title.
func (s *Server) rename(ctx context.Context, at page.Place, form url.Values) (string, error) {
	session, err := s.topLevel(ctx, at)
	if err != nil {
		return "", err
	}
	return "", s.options.Client.Rename(ctx, session.ID, form.Get("title"))
}

// discard is for a page that could have accepted the work.
func (s *Server) discard(ctx context.Context, at page.Place, _ url.Values) (string, error) {
	session, err := s.topLevel(ctx, at)
	if err != nil {
		return "", err
	} else if err := s.ceiling.holds(session.Workspace, s.ceiling.Rights, nil); err != nil {
		return "", forbiddenError(err.Error())
	} else if !s.ceiling.asks() {
		return "", forbiddenError("With the profile " + s.ceiling.Rights.Profile + ", this page discards no work. `kamaji discard` does.")
	}
	if err := s.options.Client.Discard(ctx, session.ID); err != nil {
		return "", err
	}
	s.reviews.edit(session.ID, func(r *review) { *r = review{stop: r.stop} })
	return "", nil
}

// restartQueue resumes, in order, the queued tasks whose process has gone, if the page may resume them.
func (s *Server) restartQueue(ctx context.Context) {
	sessions, err := s.options.Client.ToRestart(ctx, s.ceiling.Workspace)
	if err != nil {
		return // each page shows the cause
	}
	for _, session := range sessions {
		if session.Workspace != s.ceiling.Workspace {
			continue
		}
		if _, err := s.resume(ctx, page.Place{Session: session.ID}, nil); err != nil {
			s.options.Log.Warn("a queued task was not restarted", "session", session.ID, "error", err)
		}
	}
}
