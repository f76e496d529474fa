package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/web/internal/page"
)

const (
	maxForm = 8 << 20
	// answerWait bounds the wait for an answer to show in the ledger.
	answerWait = 10 * time.Second
)

// action is something that the user does at a place. It may name a session to go to.
type action func(ctx context.Context, at page.Place, form url.Values) (onward string, err error)

// barredError is a refusal of what the page may not do, or not now.
type barredError string

func (e barredError) Error() string { return string(e) }

func (s *Server) perform(name string, do action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		at, onward, err := page.PlaceOf(r.URL.Query()), "", readForm(r)
		if err == nil {
			onward, err = do(r.Context(), at, r.PostForm)
		}
		if err != nil {
			s.options.Log.Warn("an action failed", "action", name, "session", at.Session, "error", err)
			http.Error(w, text.Clean(err.Error()), statusOf(err))
			return
		}
		s.options.Log.Info("an action was done", "action", name, "session", cmp.Or(onward, at.Session))
		if onward != "" {
			w.Header().Set("Location", page.Place{Session: onward}.Link())
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func readForm(r *http.Request) error {
	if err := r.ParseForm(); errors.As(err, new(*http.MaxBytesError)) {
		return bus.Invalid("That is more than %d MB. Put it in a file, and name that instead.", maxForm>>20)
	} else if err != nil {
		return bus.InvalidError{Err: err}
	}
	for name := range r.PostForm {
		if !utf8.ValidString(r.PostForm.Get(name)) {
			return bus.Invalid("The field %q is not UTF-8 text.", name)
		}
	}
	return nil
}

func statusOf(err error) int {
	switch {
	case errors.As(err, new(barredError)):
		return http.StatusForbidden
	case errors.As(err, new(bus.InvalidError)):
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}

func noSession(at page.Place) error { return bus.Invalid("There is no session %q.", at.Session) }

// controlled reads the session at a place afresh, so that an action is not judged
// by what the page last saw.
func (s *Server) controlled(ctx context.Context, at page.Place) (ledger.Summary, page.Controls, error) {
	o, err := s.board.current(ctx)
	if err != nil {
		return ledger.Summary{}, page.Controls{}, err
	}
	shown, exists := o.sessions[at.Session]
	if s.turns.unbegun(o, at.Session) != nil {
		return shown, page.Controls{Note: "A turn of this session waits to begin. Stop it first."}, nil
	} else if !exists {
		return shown, page.Controls{}, noSession(at)
	}
	r, err := readRecord(ctx, s.options.Ledger, o.sessions[shown.Root], func(ledger.DamageError) {})
	return shown, s.ceiling.controls(&r.Session, at.Session), err
}

// prompt starts a turn, in a new session if the place has none, or steers the one
// that is running.
func (s *Server) prompt(ctx context.Context, at page.Place, form url.Values) (onward string, err error) {
	message := events.UserMessage{Text: form.Get("text")}
	if strings.TrimSpace(message.Text) == "" {
		return "", bus.Invalid("Type a message first.")
	}
	session, can := s.options.Host.NewSession(), page.Controls{Send: true}
	if at.Session != "" {
		session, can, err = s.controlled(ctx, at)
	}
	switch {
	case err != nil:
		return "", err
	case can.Steer:
		return session.ID, s.control(ctx, protocol.ControlRequest{Session: session.ID, Message: message})
	case !can.Send:
		return "", barredError(cmp.Or(can.Note, "This session takes no messages. Start a new conversation."))
	}
	request := s.options.Host.Turn(session, events.GoalAnswer)
	request.Message = message
	if session.Events > 0 {
		request.Agent = "" // a flag chose the first persona, and a mention may have switched it since
	}
	return session.ID, s.start(ctx, request, session.Position)
}

// start listens before the turn begins, so that the page misses none of its first words.
func (s *Server) start(ctx context.Context, request protocol.TurnRequest, after ledger.Position) error {
	if err := s.feeds.hold(ctx, request.Session).caughtUp(); err != nil {
		return err
	}
	return s.turns.start(ctx, request, after)
}

// stop needs no leave: it only ever takes rights out of use.
func (s *Server) stop(ctx context.Context, at page.Place, _ url.Values) (string, error) {
	o, err := s.board.current(ctx)
	if err != nil {
		return "", err
	}
	if turn := s.turns.unbegun(o, at.Session); turn != nil {
		turn.withdraw()
		return "", nil
	} else if _, exists := o.sessions[at.Session]; !exists {
		return "", noSession(at)
	}
	return "", s.control(ctx, protocol.ControlRequest{Session: at.Session, Interrupt: true})
}

func (s *Server) control(ctx context.Context, request protocol.ControlRequest) error {
	taken, err := protocol.Control.Call(ctx, s.options.Bus, request)
	if err == nil && !taken {
		err = barredError("No turn took that: it has just ended, or no model works in it.")
	}
	return err
}

func (s *Server) resume(ctx context.Context, at page.Place, _ url.Values) (string, error) {
	session, can, err := s.controlled(ctx, at)
	switch {
	case err != nil:
		return "", err
	case !can.Resume:
		return "", barredError("This session has no unfinished turn that the page may take up. `kamaji resume` takes up any.")
	}
	return "", s.start(ctx, s.options.Host.Resume(session.ID), session.Position)
}

// answer returns once the ledger shows the question closed.
func (s *Server) answer(ctx context.Context, _ page.Place, form url.Values) (string, error) {
	o, err := s.board.current(ctx)
	if err != nil {
		return "", err
	}
	at := slices.IndexFunc(o.asks, func(ask page.Ask) bool { return ask.Key == form.Get("question") })
	if at < 0 {
		return "", barredError("That question is no longer open.")
	}
	ask := o.asks[at]
	answer := protocol.Answer{CallRef: ask.CallRef, Decision: events.Decision(form.Get("decision")), Text: strings.TrimSpace(form.Get("text"))}
	switch {
	case answer.Decision != events.Deny && ask.Refusal != "":
		return "", barredError(ask.Refusal)
	case answer.Decision == events.AllowSession && !ask.Grants:
		return "", barredError("This page can allow that call only once.")
	case answer.Text != "" && !ask.Words:
		return "", barredError("That session has rights that this page lacks, so the page cannot tell its agent anything.")
	}
	if _, err := protocol.GiveAnswer.Call(ctx, s.options.Bus, answer); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	for s.board.waits(ask.CallRef) {
		if !pause(ctx, frameGap) {
			return "", errors.New("The process that runs this session has not taken the answer. It may be suspended.")
		}
	}
	return "", nil
}

// tool makes one call in a session of its own, as `kamaji tool` does.
func (s *Server) tool(ctx context.Context, at page.Place, form url.Values) (string, error) {
	tools, err := s.usableTools(ctx, at.Tool)
	if err != nil {
		return "", err
	} else if len(tools) == 0 {
		return "", barredError("There is no tool " + at.Tool + " that this page may use.")
	}
	input, err := page.Input(tools[0], form)
	if err != nil {
		return "", bus.InvalidError{Err: err}
	}
	request := s.options.Host.Turn(s.options.Host.NewSession(), events.GoalCalls)
	request.Agent, request.Calls = "", []events.Call{{Name: tools[0].Name, Input: input}}
	return request.Session, s.start(ctx, request, 0)
}
