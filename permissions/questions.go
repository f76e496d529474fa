package permissions

import (
	"context"
	"fmt"
	"slices"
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

// delivery is an answer, with a channel for its result.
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
	lasting, err := rule.Lasting(s.ConfigDir, c.Standing.Project())
	rules := fmt.Sprint(grants, lasting)
	if err != nil || rules == *known { // a file that is being edited may be broken for a moment
		return protocol.Resolution{}, false
	}
	*known = rules
	c.Standing.Grants = slices.Concat(c.Standing.Grants, grants)
	now, err := s.explain(ctx, c)
	resolution := protocol.Resolution{Decision: events.Allow, By: now.By, Rule: now.Rule}
	if now.Ruling == protocol.RulingDeny {
		resolution.Decision = events.Deny
		resolution.Text = now.Reason
	}
	return resolution, err == nil && now.By == events.ByRule && now.Ruling != protocol.RulingAsk
}

func (s *service) resolve(request protocol.AskRequest, answer delivery) (protocol.Resolution, deliveryResult) {
	resolution := protocol.Resolution{Decision: answer.Decision, By: events.ByUser, User: answer.user, Text: answer.Text}
	if answer.Decision != events.AllowSession || request.Case == nil {
		return resolution, deliveryResult{}
	}
	rules := granted{Project: request.Case.Standing.Project(), Scope: request.Scope}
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
