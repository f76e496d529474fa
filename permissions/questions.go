package permissions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/rule"
)

const (
	// rulesPoll is how soon an open question learns of a rule that another process stored.
	rulesPoll = 250 * time.Millisecond
	// lateAnswerWindow is how long an answered question still accepts answers, and ignores them.
	lateAnswerWindow = 10 * time.Second
)

type delivery struct {
	protocol.Answer
	user   string
	result chan deliveryResult
}

type deliveryResult struct {
	granted
	err error
}

func (s *service) ask(ctx context.Context, request protocol.AskRequest) (resolution protocol.Resolution, _ error) {
	if !s.Attended || request.Unattended {
		return protocol.Resolution{Decision: events.Deny, By: events.ByProfile, Text: "no person is attached"}, nil
	}
	answers, answered := make(chan delivery), make(chan struct{})
	unwatch := s.grants.watch(request.Root)
	listening, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		close(answered)
		// A withdrawn question may be asked again, and must not swallow the answer to the new one.
		if resolution.Decision == "" {
			stop()
		}
		time.AfterFunc(lateAnswerWindow, func() {
			stop()
			unwatch()
		})
	}()
	earlier, asked := s.listeners.Swap(request.CallRef, &stop)
	if asked {
		(*earlier.(*context.CancelFunc))()
	}
	context.AfterFunc(listening, func() { s.listeners.CompareAndDelete(request.CallRef, &stop) })
	if err := s.listen(listening, request.CallRef, answers, answered); err != nil {
		return resolution, err
	}
	return s.await(ctx, request, answers), nil
}

func (s *service) listen(ctx context.Context, call protocol.CallRef, answers chan<- delivery, answered <-chan struct{}) error {
	return deliver.ServeAt(ctx, s.Bus, questionAddress(call, "*"), func(ctx context.Context, answer protocol.Answer) (granted, error) {
		if err := checkAnswer(answer); err != nil {
			return granted{}, err
		}
		given := delivery{Answer: answer, user: userOf(bus.Address(ctx)), result: make(chan deliveryResult, 1)}
		select {
		case answers <- given:
			result := <-given.result
			return result.granted, result.err
		case <-answered:
			return granted{}, nil // another answer came first
		}
	})
}

func (s *service) await(ctx context.Context, request protocol.AskRequest, answers <-chan delivery) protocol.Resolution {
	poll := time.NewTicker(rulesPoll)
	defer poll.Stop()
	for known := ""; ; {
		rules, more := s.grants.of(request.Root)
		resolution, decided := s.rejudge(ctx, request, rules, &known)
		if decided {
			return resolution
		}
		select {
		case <-ctx.Done():
			return protocol.Resolution{}
		case <-more:
		case <-poll.C:
		case given := <-answers:
			resolution, result := s.resolve(request, given)
			given.result <- result
			if result.err == nil { // or else it stays open for another answer
				return resolution
			}
		}
	}
}

// rejudge decides an open question that a new rule covers. known holds
// the rules that it was last judged by.
func (s *service) rejudge(ctx context.Context, request protocol.AskRequest, grants []string, known *string) (protocol.Resolution, bool) {
	if request.Case == nil {
		return protocol.Resolution{}, false
	}
	c := *request.Case
	stored, err := rule.Stored(s.ConfigDir, c.Access.Project())
	rules := fmt.Sprint(grants, stored)
	if err != nil || rules == *known { // a file that is being edited may be broken for a moment
		return protocol.Resolution{}, false
	}
	*known = rules
	c.Access.Grants = slices.Concat(c.Access.Grants, grants)
	now, err := s.explain(ctx, c)
	resolution := protocol.Resolution{Decision: events.Allow, By: now.By, Rule: now.Rule}
	if now.Action == protocol.ActionDeny {
		resolution.Decision = events.Deny
		resolution.Text = now.Reason
	}
	return resolution, err == nil && now.By == events.ByRule && now.Action != protocol.ActionAsk
}

func (s *service) resolve(request protocol.AskRequest, answer delivery) (protocol.Resolution, deliveryResult) {
	resolution := protocol.Resolution{Decision: answer.Decision, By: events.ByUser, User: answer.user, Text: answer.Text}
	if request.Case == nil && answer.Decision != events.Deny && strings.TrimSpace(answer.Text) == "" {
		return resolution, deliveryResult{err: bus.Invalid("the answer is blank; type one, or decline the question")}
	}
	if answer.Decision != events.AllowSession || request.Case == nil {
		return resolution, deliveryResult{}
	}
	rules := granted{Project: request.Case.Access.Project(), Scope: request.Scope}
	// On a cluster, the process of the person who answers stores the rules.
	if answer.Always == "" || s.Bus.External() {
		resolution.Grants = request.Scope
		s.grants.add(request.Root, request.Scope)
		return resolution, deliveryResult{granted: rules}
	}
	if err := s.store(rules, answer.Always); err != nil {
		return resolution, deliveryResult{err: fmt.Errorf("the call is not allowed yet, because its rules were not stored: %w", err)}
	}
	// Only the file holds them, so that revoking them takes effect in this session too.
	resolution.Rule = "stored for the " + string(answer.Always)
	s.grants.add(request.Root, nil)
	return resolution, deliveryResult{}
}

// askerWait is how long an answer waits for the asking process to listen. A front end learns of
// a question from the ledger, and so may answer before that.
const askerWait = 3 * time.Second

// deliver takes an answer to whichever process has the question. Its address ends in the
// answering user's name, so that a NATS server can restrict each user to their own.
var deliver = bus.Endpoint[protocol.Answer, granted]{Subject: "answer", Once: true}

// localUser stands for the one user of an embedded bus.
const localUser = "_"

func questionAddress(call protocol.CallRef, user string) string {
	return "question." + bus.Token(call.Session+" "+call.Call) + "." + user
}

func userOf(address string) string {
	return strings.TrimPrefix(address[strings.LastIndexByte(address, '.')+1:], localUser)
}

// granted is what an answer has allowed for the session.
type granted struct {
	Project string   `json:"project,omitempty"`
	Scope   []string `json:"scope,omitempty"`
}

func checkAnswer(answer protocol.Answer) error {
	if !slices.Contains([]events.Decision{events.Allow, events.AllowSession, events.Deny}, answer.Decision) {
		return bus.Invalid("%q is not an answer; give allow, allow_session or deny", answer.Decision)
	}
	knownPlace := answer.Always == protocol.ForWorkspace || answer.Always == protocol.ForUser
	if answer.Always != "" && (answer.Decision != events.AllowSession || !knownPlace) {
		return bus.Invalid("rules are stored for the workspace or the user, and only with allow_session")
	}
	return nil
}

// answer runs in the process of the person who answers.
func (s *service) answer(ctx context.Context, answer protocol.Answer) (none struct{}, _ error) {
	if err := checkAnswer(answer); err != nil {
		return none, err
	}
	user := localUser
	if s.Bus.External() {
		user = s.Bus.User()
	}
	for deadline := time.Now().Add(askerWait); ; {
		got, err := deliver.CallAt(ctx, s.Bus, questionAddress(answer.CallRef, user), answer)
		switch {
		case err == nil && answer.Always != "" && len(got.Scope) > 0:
			return none, s.store(got, answer.Always)
		case !errors.Is(err, bus.ErrGone):
			return none, err
		case time.Now().After(deadline):
			return none, errors.New("no process is waiting for this answer: it has been given, " +
				"or the session was interrupted and will ask again when it is resumed")
		}
	}
}

func (s *service) store(rules granted, where protocol.RuleStore) error {
	file := rule.UserFile(s.ConfigDir)
	if where == protocol.ForWorkspace {
		file = rule.WorkspaceFile(s.ConfigDir, rules.Project)
	}
	parsed, err := rule.ParseEach(rules.Scope)
	if err != nil {
		return err
	}
	return file.Add(rule.Allow, parsed...)
}
