package permissions

import (
	"context"
	"errors"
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
	// linger is how long an answered question takes late answers, and drops them.
	linger = 10 * time.Second
)

// delivery is an answer, and where to tell how it was taken.
type delivery struct {
	protocol.Answer
	user  string
	taken chan taking
}

type taking struct {
	granted
	err error
}

func (s *service) ask(ctx context.Context, request protocol.AskRequest) (resolution protocol.Resolution, _ error) {
	if !s.Attended || request.Unattended {
		return protocol.Resolution{Decision: events.Deny, By: events.ByProfile, Text: "no person is attached"}, nil
	}
	answers, settled, leave := make(chan delivery), make(chan struct{}), s.grants.watch(request.Root)
	listening, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		close(settled)
		// One that was withdrawn may be asked again, and must leave the answer to that.
		if resolution.Decision == "" {
			stop()
		}
		time.AfterFunc(linger, func() {
			stop()
			leave()
		})
	}()
	if earlier, asked := s.listeners.Swap(request.CallRef, &stop); asked {
		(*earlier.(*context.CancelFunc))()
	}
	context.AfterFunc(listening, func() { s.listeners.CompareAndDelete(request.CallRef, &stop) })
	if err := s.listen(listening, request.CallRef, answers, settled); err != nil {
		return resolution, err
	}
	return s.await(ctx, request, answers), nil
}

func (s *service) listen(ctx context.Context, call protocol.CallRef, answers chan<- delivery, settled <-chan struct{}) error {
	return deliver.ServeAt(ctx, s.Bus, questionAddress(call, "*"), func(ctx context.Context, answer protocol.Answer) (granted, error) {
		if err := checkAnswer(answer); err != nil {
			return granted{}, err
		}
		given := delivery{Answer: answer, user: userOf(bus.Address(ctx)), taken: make(chan taking, 1)}
		select {
		case answers <- given:
			taken := <-given.taken
			return taken.granted, taken.err
		case <-settled:
			return granted{}, nil // another answer came first
		}
	})
}

func (s *service) await(ctx context.Context, request protocol.AskRequest, answers <-chan delivery) protocol.Resolution {
	poll := time.NewTicker(rulesPoll)
	defer poll.Stop()
	for known := ""; ; {
		rules, more := s.grants.of(request.Root)
		if resolution, settled := s.reconsider(ctx, request, rules, &known); settled {
			return resolution
		}
		select {
		case <-ctx.Done():
			return protocol.Resolution{}
		case <-more:
		case <-poll.C:
		case given := <-answers:
			resolution, taken := s.resolve(request, given)
			given.taken <- taken
			if taken.err == nil { // or else it stays open for another answer
				return resolution
			}
		}
	}
}

// reconsider settles an open question that a rule has come to cover. known holds
// the rules that it was last judged by.
func (s *service) reconsider(ctx context.Context, request protocol.AskRequest, grants []string, known *string) (protocol.Resolution, bool) {
	if request.Case == nil {
		return protocol.Resolution{}, false
	}
	c := *request.Case
	lasting, err := rule.Lasting(s.ConfigDir, c.Standing.Project())
	rules := fmt.Sprint(grants, lasting)
	if err != nil || rules == *known { // a file that is being edited may be broken for a moment
		return protocol.Resolution{}, false
	}
	*known, c.Standing.Grants = rules, slices.Concat(c.Standing.Grants, grants)
	now, err := s.explain(ctx, c)
	resolution := protocol.Resolution{Decision: events.Allow, By: now.By, Rule: now.Rule}
	if now.Ruling == protocol.RulingDeny {
		resolution.Decision, resolution.Text = events.Deny, now.Reason
	}
	return resolution, err == nil && now.By == events.ByRule && now.Ruling != protocol.RulingAsk
}

func (s *service) resolve(request protocol.AskRequest, answer delivery) (protocol.Resolution, taking) {
	resolution := protocol.Resolution{Decision: answer.Decision, By: events.ByUser, User: answer.user, Text: answer.Text}
	if answer.Decision != events.AllowSession || request.Case == nil {
		return resolution, taking{}
	}
	rules := granted{Project: request.Case.Standing.Project(), Scope: request.Scope}
	// On a cluster, lasting rules belong with whoever answers, who stores them.
	if answer.Always == "" || s.Bus.External() {
		resolution.Grants = request.Scope
		s.grants.add(request.Root, request.Scope)
		return resolution, taking{granted: rules}
	}
	if err := s.store(rules, answer.Always); err != nil {
		return resolution, taking{err: errors.Join(errors.New("the call is not allowed yet, for its rules were not stored"), err)}
	}
	// Only the file holds them, so that revoking them takes effect in this session too.
	resolution.Rule = "stored for the " + string(answer.Always)
	s.grants.add(request.Root, nil)
	return resolution, taking{}
}
