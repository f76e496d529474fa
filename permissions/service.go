// Package permissions judges tool calls, and puts to a person those that the
// policy cannot decide.
package permissions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/permissions/internal/policy"
	"github.com/kamaji/kamaji/permissions/rule"
)

// Options configure the service.
type Options struct {
	Bus *bus.Bus
	// Attended is set when a person can answer. Without one, a question is a denial.
	Attended bool
	// ConfigDir holds the lasting rules. It and StateDir are closed to agents.
	ConfigDir, StateDir string
	// Home is the user's home folder.
	Home string
	// Credentials are more files that are closed to agents.
	Credentials []string
	// CanSandbox tells whether commands can be sandboxed. If it is nil, they cannot.
	CanSandbox func() bool
	// Ceiling, if set, bounds every call.
	Ceiling *protocol.Ceiling
	// Elsewhere, if set, applies the policy on the machine that has a call's files.
	Elsewhere func(context.Context, protocol.Case) (protocol.Explanation, error)
}

type service struct {
	Options
	folders   func() folders
	grants    grants
	finders   finders
	listeners sync.Map // the *context.CancelFunc of each question's, by protocol.CallRef
}

// Serve judges and asks until ctx ends.
func Serve(ctx context.Context, options Options) error {
	s := &service{Options: options, folders: resolveOnce(options)}
	if s.Ceiling != nil {
		if err := policy.Check(protocol.Standing{Rights: s.Ceiling.Rights}); err != nil {
			return bus.InvalidError{Err: err}
		}
	}
	return errors.Join(
		protocol.CheckRights.Serve(ctx, s.Bus, s.check),
		protocol.Judge.Serve(ctx, s.Bus, s.judge),
		protocol.Explain.Serve(ctx, s.Bus, s.explain),
		protocol.ListHidden.Serve(ctx, s.Bus, s.hidden),
		protocol.Usable.Serve(ctx, s.Bus, s.usable),
		protocol.Ask.Serve(ctx, s.Bus, s.ask),
		protocol.GiveAnswer.Serve(ctx, s.Bus, s.answer),
	)
}

func (s *service) check(ctx context.Context, standing protocol.Standing) (struct{}, error) {
	world, err := s.world(ctx, standing)
	if err = errors.Join(policy.Check(standing), err); err != nil {
		return struct{}{}, bus.InvalidError{Err: err}
	}
	return struct{}{}, s.checkToolRules(ctx, standing, world.Lasting)
}

func (s *service) explain(ctx context.Context, c protocol.Case) (explanation protocol.Explanation, _ error) {
	// The command line is a model's, and the parser another's.
	defer func() {
		if fault := recover(); fault != nil {
			explanation = policy.Refusal(fmt.Errorf("judging it met a bug in Kamaji (%v); write the call in a simpler way", fault))
		}
	}()
	world, err := s.world(ctx, c.Standing)
	if err != nil {
		return policy.Refusal(err), nil
	}
	if s.Elsewhere == nil {
		c.Standing = s.bounded(c.Standing, nil)
		return policy.JudgeWithin(c, world), nil
	}
	c.Standing = s.bounded(c.Standing, world.Lasting)
	return s.Elsewhere(ctx, c)
}

// bounded adds the process's ceiling, and to that the lasting rules that would not
// be at hand where the call is judged.
func (s *service) bounded(standing protocol.Standing, lasting []rule.Entry) protocol.Standing {
	if s.Ceiling != nil {
		standing.Ceilings = append(slices.Clip(standing.Ceilings), protocol.Ceiling{Of: s.Ceiling.Of, Rights: rule.Extend(s.Ceiling.Rights, lasting)})
	}
	return standing
}

func (s *service) judge(ctx context.Context, c protocol.Case) (protocol.Verdict, error) {
	explanation, err := s.explain(ctx, c)
	verdict := explanation.Verdict
	if verdict.Ruling != protocol.RulingAsk || s.Attended && !c.Standing.Unattended {
		return verdict, err
	}
	if len(verdict.Scope) == 0 && c.Effects.Command != "" { // no answer grants it, but a rule can name it
		verdict.Scope = []string{rule.ForCommand(c.Effects.Command).String()}
	}
	var profiles []string
	if c.Standing.Rights.Profile == policy.Ask {
		c.Standing.Rights.Profile = policy.Dev
		if inDev, _ := s.explain(ctx, c); inDev.Ruling == protocol.RulingAllow {
			profiles = []string{policy.Dev}
		}
	}
	return protocol.Verdict{
		Ruling: protocol.RulingDeny, By: verdict.By, Rule: verdict.Rule,
		Reason: fmt.Sprintf("it needs approval (%s), and %s. %s", verdict.Reason, unattended, policy.Remedy(verdict.Scope, profiles...)),
	}, nil
}

const unattended = "no person is attached to give it"

func (s *service) hidden(ctx context.Context, standing protocol.Standing) (protocol.Hidden, error) {
	world, err := s.world(ctx, standing)
	if err != nil {
		return protocol.Hidden{}, bus.InvalidError{Err: err}
	}
	return policy.Hidden(s.bounded(standing, nil), world)
}

func (s *service) usable(ctx context.Context, request protocol.UsableRequest) ([]bool, error) {
	world, err := s.world(ctx, request.Standing)
	if err != nil {
		return nil, bus.InvalidError{Err: err}
	}
	request.Standing = s.bounded(request.Standing, nil)
	return policy.UsableWithin(request, world)
}
