// Package web is Kamaji's browser page. Like the dashboard it holds no state of a
// session's: what it shows is the display fold of the client's updates.
//
// The server renders every part of the page and streams those that change. The
// page's own script only puts them in place and posts its forms.
package web

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/web/internal/page"
)

// Options configure a server.
type Options struct {
	// Client's settings are the most that anything from the page gets.
	Client *client.Client
	Log    *slog.Logger
	// Port is on the loopback address. Zero picks a free one.
	Port int
}

// Server serves the page to whoever has its [Server.URL].
type Server struct {
	options     Options
	listener    net.Listener
	token       string
	ceiling     ceiling
	sessionList *sessionList
	feeds       *feeds
	turns       *turns
	reviews     *reviews
}

// Listen checks the host's rights, and takes the port.
func Listen(ctx context.Context, options Options) (*Server, error) {
	access, err := options.Client.Access(ctx, "")
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(options.Port)))
	if err != nil {
		return nil, client.Invalid("%w; give another --port, or none for a free one", err)
	}
	top := ceiling(access)
	return &Server{
		options: options, listener: listener, token: rand.Text(), ceiling: top,
		sessionList: newSessionList(options, top), reviews: newReviews(),
	}, nil
}

// URL opens the page. It holds the token, so it belongs in no log.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/?token=" + s.token }

// Ready fails while the server is not keeping up with the ledger.
func (s *Server) Ready() error { return s.sessionList.ready() }

// Serve answers until ctx ends, which interrupts the turns that run in this process.
func (s *Server) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	s.feeds = &feeds{Options: s.options, ctx: ctx, open: map[string]*feed{}}
	s.turns = newTurns(ctx, s.options, s.feeds)
	var following sync.WaitGroup
	following.Go(func() {
		s.sessionList.follow(ctx, &s.sessionList.everywhere, client.TaskQuery{Everywhere: true, Finished: 1})
	})
	following.Go(func() { s.sessionList.follow(ctx, &s.sessionList.here, client.TaskQuery{}) })
	following.Go(func() { s.restartQueue(ctx) })
	defer func() {
		stop()
		s.turns.wait()
		following.Wait()
	}()
	server := &http.Server{
		Handler:           s.guard(s.routes()),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		ErrorLog:          slog.NewLogLogger(s.options.Log.Handler(), slog.LevelWarn),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	s.options.Log.Info("serving the page", "address", s.listener.Addr().String(), "workspace",
		s.ceiling.Workspace, "profile", s.ceiling.Rights.Profile)
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if err := page.Shell(w); err != nil {
			s.options.Log.Warn("the page was not sent", "error", err)
		}
	})
	routes.HandleFunc("GET /stream", s.stream)
	routes.HandleFunc("GET /commands", s.commands)
	for name, do := range s.actions() {
		routes.Handle("POST /"+name, s.perform(name, do))
	}
	return routes
}

func (s *Server) actions() map[string]action {
	return map[string]action{
		"prompt": s.prompt, "stop": s.stop, "resume": s.resume, "answer": s.answer, "tool": s.tool,
		"task": s.task, "rename": s.rename, "discard": s.discard,
		"choose": s.choose, "comment": s.comment, "send-back": s.sendBack, "revert": s.revert, "accept": s.accept,
	}
}
