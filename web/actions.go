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

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/clock"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/web/internal/page"
)

const (
	maxForm = 8 << 20
	// answerWait bounds the wait for an answer to show in the ledger.
	answerWait = 10 * time.Second
)

// action is something that the user does at a place. It may name a session to go to.
type action func(ctx context.Context, at page.Place, form url.Values) (next string, err error)

// forbiddenError is a refusal of what the page may not do, or not now.
type forbiddenError string

const errClosedQuestion = forbiddenError("That question is no longer open.")

func (e forbiddenError) Error() string { return string(e) }

func (s *Server) perform(name string, do action) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxForm)
		at, next, err := page.PlaceOf(r.URL.Query()), "", readForm(r)
		if err == nil {
			next, err = do(r.Context(), at, r.PostForm)
		}
		if err != nil {
			s.options.Log.Warn("an action failed", "action", name, "session", at.Session, "error", err)
			http.Error(w, text.Clean(err.Error()), statusOf(err))
			return
		}
		s.options.Log.Info("an action was done", "action", name, "session", cmp.Or(next, at.Session))
		if next != "" {
			w.Header().Set("Location", page.Place{Session: next}.Link())
		}
		w.WriteHeader(http.StatusNoContent)
	}
}

func readForm(r *http.Request) error {
	if err := r.ParseForm(); errors.As(err, new(*http.MaxBytesError)) {
		return client.Invalid("That is more than %d MB. Put it in a file, and name that instead.", maxForm>>20)
	} else if err != nil {
		return client.Invalid("%w", err)
	}
	for name := range r.PostForm {
		if !utf8.ValidString(r.PostForm.Get(name)) {
			return client.Invalid("The field %q is not UTF-8 text.", name)
		}
	}
	return nil
}

func statusOf(err error) int {
	switch {
	case errors.As(err, new(forbiddenError)), errors.Is(err, client.ErrStale):
		return http.StatusForbidden
	case client.IsInvalid(err):
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}

func noSession(at page.Place) error { return client.Invalid("There is no session %q.", at.Session) }

func takesNoMessage(can page.Controls) error {
	return forbiddenError(cmp.Or(can.Note, "This session takes no messages. Start a new conversation."))
}

// read folds a tree as the ledger has it now.
func (s *Server) read(ctx context.Context, root client.Summary) (*page.Session, error) {
	read := page.NewSession(root)
	err := s.options.Client.Read(ctx, root.ID, read.Update)
	return &read, err
}

// controlled reads the session at a place again, so that an action is not judged
// by what the page last saw.
func (s *Server) controlled(ctx context.Context, at page.Place) (client.Summary, page.Controls, error) {
	o, err := s.sessionList.current(ctx)
	if err != nil {
		return client.Summary{}, page.Controls{}, err
	}
	shown, exists := o.sessions[at.Session]
	if s.turns.queued(o, at.Session) != nil {
		return shown, page.Controls{Note: "A turn of this session waits to begin. Stop it first."}, nil
	} else if !exists {
		return shown, page.Controls{}, noSession(at)
	}
	read, err := s.read(ctx, o.sessions[shown.Root])
	can := s.ceiling.controls(read, at.Session)
	can.Question = o.questionAt(shown)
	return shown, can, err
}

// prompt starts a turn, in a new session if the place has none. In one that is running it
// answers the open question, or else steers.
func (s *Server) prompt(ctx context.Context, at page.Place, form url.Values) (next string, err error) {
	message := events.UserMessage{Text: form.Get("text")}
	if strings.TrimSpace(message.Text) == "" {
		return "", client.Invalid("Type a message first.")
	}
	session, can := s.options.Client.NewSession(), page.Controls{Send: true}
	if at.Session != "" {
		session, can, err = s.controlled(ctx, at)
	}
	switch {
	case err != nil:
		return "", err
	case form.Has("question") && form.Get("question") != can.Question:
		return "", errClosedQuestion
	case can.Question != "" && !form.Has("steer"):
		return s.answer(ctx, at, url.Values{"question": {can.Question}, "decision": {string(events.Allow)}, "text": {message.Text}})
	case can.Steer:
		return session.ID, taken(s.options.Client.Steer(ctx, session.ID, message))
	case !can.Send:
		return "", takesNoMessage(can)
	}
	request := s.options.Client.Turn(session, events.GoalAnswer)
	request.Message, request.Detach = message, session.Detached
	if session.Events > 0 {
		request.Agent = "" // a flag chose the first persona, and a mention may have switched it since
	}
	return session.ID, s.turns.start(ctx, session, request)
}

// stop needs no permission check, since it cannot make an agent do anything.
func (s *Server) stop(ctx context.Context, at page.Place, _ url.Values) (string, error) {
	o, err := s.sessionList.current(ctx)
	if err != nil {
		return "", err
	}
	entry := s.turns.queued(o, at.Session)
	switch session, exists := o.sessions[at.Session]; {
	case entry != nil:
		entry.turn.Interrupt()
		return "", nil
	case !exists:
		return "", noSession(at)
	case s.reviews.stopAccept(session.ID):
		return "", nil
	case session.Parent == nil && session.Status == client.Interrupted:
		return "", s.options.Client.Stop(ctx, session.ID)
	}
	return "", taken(s.options.Client.Interrupt(ctx, at.Session))
}

func taken(byTurn bool, err error) error {
	if err == nil && !byTurn {
		err = forbiddenError("No turn took that: it has just ended, or no model works in it.")
	}
	return err
}

func (s *Server) resume(ctx context.Context, at page.Place, _ url.Values) (string, error) {
	session, can, err := s.controlled(ctx, at)
	switch {
	case err != nil:
		return "", err
	case !can.Resume:
		return "", forbiddenError("This session has no unfinished turn that the page may resume. `kamaji resume` resumes any.")
	case session.Status == client.Idle:
		return "", s.goOn(ctx, session)
	case session.Detached:
		return "", s.turns.start(ctx, session, s.options.Client.ResumeTask(session))
	}
	return "", s.turns.start(ctx, session, s.options.Client.Resume(session.ID))
}

// goOn takes up the work of a turn that was stopped or failed, in a new one with the page's rights.
func (s *Server) goOn(ctx context.Context, session client.Summary) error {
	read, err := s.read(ctx, session)
	if err != nil {
		return err
	}
	last, _ := page.Latest[events.TurnStarted](read)
	request, err := client.GoOn(s.options.Client.Turn(session, events.GoalAnswer), last)
	if err != nil {
		return err
	}
	request.Agent, request.Detach = "", session.Detached
	return s.turns.start(ctx, session, request)
}

// answer returns once the ledger shows the question closed.
func (s *Server) answer(ctx context.Context, _ page.Place, form url.Values) (string, error) {
	o, err := s.sessionList.current(ctx)
	if err != nil {
		return "", err
	}
	at := slices.IndexFunc(o.asks, func(ask page.Ask) bool { return ask.Key == form.Get("question") })
	if at < 0 {
		return "", errClosedQuestion
	}
	ask := o.asks[at]
	answer := client.Answer{
		CallRef: ask.CallRef, Decision: events.Decision(form.Get("decision")), Text: strings.TrimSpace(form.Get("text")),
	}
	switch {
	case answer.Decision != events.Deny && ask.Refusal != "":
		return "", forbiddenError(ask.Refusal)
	case answer.Decision == events.AllowSession && !ask.Grants:
		return "", forbiddenError("This page can allow that call only once.")
	case answer.Decision != events.Deny && s.ceiling.exceededBy(ask.Question, answer.Text):
		return "", forbiddenError("That profile is above the page's, " + s.ceiling.Rights.Profile + ". Approve the plan without it.")
	case answer.Text != "" && !ask.MayReply:
		return "", forbiddenError("That session has rights that this page lacks, so the page cannot tell its agent anything.")
	}
	if err := s.options.Client.Answer(ctx, answer); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	for s.sessionList.waits(ask.CallRef) {
		if clock.Sleep(ctx, frameGap) != nil {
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
		return "", forbiddenError("There is no tool " + at.Tool + " that this page may use.")
	}
	input, err := page.Input(tools[0], form)
	if err != nil {
		return "", client.Invalid("%w", err)
	}
	session := s.options.Client.NewSession()
	request := s.options.Client.CallTurn(session, events.Call{Name: tools[0].Name, Input: input})
	return session.ID, s.turns.start(ctx, session, request)
}
