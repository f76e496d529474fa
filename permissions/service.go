// Package permissions judges tool calls, and asks a person about those that the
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
	// ConfigDir holds the stored rules. It and StateDir are closed to agents.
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
	folders     func() folders
	grants      grants
	linkFinders linkFinders
	listeners   sync.Map // protocol.CallRef to the *context.CancelFunc that stops its question's listener
}

// Serve judges and asks until ctx ends.
func Serve(ctx context.Context, options Options) error {
	s := &service{Options: options, folders: resolveOnce(options), grants: grants{trees: map[string]*treeGrants{}}}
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
	if err := errors.Join(policy.Check(standing), err); err != nil {
		return struct{}{}, bus.InvalidError{Err: err}
	}
	return struct{}{}, s.checkToolRules(ctx, standing, world.Stored)
}

func (s *service) explain(ctx context.Context, c protocol.Case) (explanation protocol.Explanation, _ error) {
	// A third-party parser reads a command line that a model wrote, so a panic must only deny the call.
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
		c.Standing = s.withCeiling(c.Standing, nil)
		return policy.JudgeWithin(c, world), nil
	}
	c.Standing = s.withCeiling(c.Standing, world.Stored)
	return s.Elsewhere(ctx, c)
}

// withCeiling adds the process's ceiling, extended by the stored rules that are not
// available on the machine where the call is judged.
func (s *service) withCeiling(standing protocol.Standing, stored []rule.Entry) protocol.Standing {
	if s.Ceiling != nil {
		ceiling := protocol.Ceiling{Of: s.Ceiling.Of, Rights: rule.Extend(s.Ceiling.Rights, stored)}
		standing.Ceilings = append(slices.Clip(standing.Ceilings), ceiling)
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
	remedy := policy.Remedy(verdict.Scope, profiles...)
	reason := fmt.Sprintf("it needs approval (%s), and no person is attached to give it. %s", verdict.Reason, remedy)
	return protocol.Verdict{Ruling: protocol.RulingDeny, By: verdict.By, Rule: verdict.Rule, Reason: reason}, nil
}

func (s *service) hidden(ctx context.Context, standing protocol.Standing) (protocol.Hidden, error) {
	world, err := s.world(ctx, standing)
	if err != nil {
		return protocol.Hidden{}, bus.InvalidError{Err: err}
	}
	return policy.Hidden(s.withCeiling(standing, nil), world)
}

func (s *service) usable(ctx context.Context, request protocol.UsableRequest) ([]bool, error) {
	world, err := s.world(ctx, request.Standing)
	if err != nil {
		return nil, bus.InvalidError{Err: err}
	}
	request.Standing = s.withCeiling(request.Standing, nil)
	return policy.UsableWithin(request, world)
}

// checkToolRules refuses a deny rule that names no tool, since what it was meant to
// deny would be allowed.
func (s *service) checkToolRules(ctx context.Context, standing protocol.Standing, stored []rule.Entry) error {
	entries, _ := rule.ParseAll(rule.Deny, policy.FromSettings, standing.Rights.Deny) // the policy reports those that are malformed
	entries = slices.DeleteFunc(append(entries, stored...), func(e rule.Entry) bool { return e.Action != rule.Deny || e.Rule.Kind != rule.Tool })
	if len(entries) == 0 {
		return nil
	}
	query := protocol.ToolQuery{Workspace: standing.Project()}
	for _, entry := range entries {
		query.Names = append(query.Names, entry.Rule.String())
	}
	problems, err := protocol.CheckToolNames.Call(ctx, s.Bus, query)
	if errors.Is(err, bus.ErrGone) {
		return nil // with no workers, no tool can run
	}
	for i, problem := range problems {
		if problem != "" {
			err = errors.Join(err, bus.InvalidError{Err: fmt.Errorf("%s: the deny rule %s", entries[i].Source, problem)})
		}
	}
	return err
}
