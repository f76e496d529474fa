// Package audit folds the ledger into the list of its permission decisions.
package audit

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/permissions/rule"
)

// Decision is one permission decision, with who asked for it.
type Decision struct {
	Time      time.Time `json:"time"`
	Session   string    `json:"session"`
	Seq       uint64    `json:"seq"`
	Workspace string    `json:"workspace"`
	Agent     string    `json:"agent"`
	// For names the agents on whose behalf it asked, from its parent upward.
	For      []string        `json:"for,omitempty"`
	Call     string          `json:"call"`
	Tool     string          `json:"tool"`
	Effects  events.Effects  `json:"effects"`
	Decision events.Decision `json:"decision"`
	By       events.Decider  `json:"by"`
	User     string          `json:"user,omitempty"` // who answered, on a cluster
	Rule     string          `json:"rule"`
	Scope    []string        `json:"scope,omitempty"` // what was allowed beyond the one call
	Sandbox  bool            `json:"sandbox"`
	Reason   string          `json:"reason,omitempty"`

	standing protocol.Standing
}

// What spells the effects as rules are.
func (d Decision) What() string {
	var named []string
	name := func(kind rule.Kind, subjects ...string) {
		for _, subject := range subjects {
			if subject != "" && (kind != rule.Read || !slices.Contains(d.Effects.Writes, subject)) {
				named = append(named, rule.Rule{Kind: kind, Pattern: subject}.String())
			}
		}
	}
	name(rule.Shell, d.Effects.Command)
	name(rule.Write, d.Effects.Writes...)
	name(rule.Read, d.Effects.Reads...)
	name(rule.Net, d.Effects.Hosts...)
	return strings.Join(named, " ")
}

// session is what the events so far say of one.
type session struct {
	parent   *session
	agent    string
	standing protocol.Standing   // of the top-level session, it has the tree's grants
	offered  map[string][]string // the scope of each open question
}

func (s *session) top() *session {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

// Read hands over each decision that a filter picks, oldest first.
func Read(ctx context.Context, from *ledger.Ledger, filter ledger.Filter, each func(Decision) error) error {
	sessions := map[string]*session{}
	return from.Read(ctx, filter, func(commit ledger.Commit) error {
		for _, event := range commit.Events {
			s := sessions[event.Session]
			if s == nil {
				s = &session{offered: map[string][]string{}}
				sessions[event.Session] = s
			}
			s.agent = event.Agent
			s.standing.Rights.Apply(event.Data)
			switch data := event.Data.(type) {
			case events.SessionStarted:
				s.begin(data, sessions)
			case events.TurnStarted:
				s.standing.ReadOnly, s.standing.PersonaDeny = data.ReadOnly, data.PersonaDeny
			case events.PermissionRequested:
				s.offered[data.Call] = data.Scope
			case events.PermissionDecided:
				if err := each(s.decide(event, data)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (s *session) begin(started events.SessionStarted, sessions map[string]*session) {
	s.standing.Workspace = started.Workspace
	if parent := sessions[started.Parent]; parent != nil && parent.top() != s {
		s.parent = parent
		if s.top().standing.Workspace != started.Workspace {
			s.standing.Origin = s.top().standing.Workspace
		}
	}
}

func (s *session) decide(event events.Event, decided events.PermissionDecided) Decision {
	d := Decision{
		Time: event.Time, Session: event.Session, Seq: event.Seq, Workspace: s.standing.Project(), Agent: event.Agent,
		Call: decided.Call, Tool: decided.Tool, Effects: decided.Effects, Decision: decided.Decision, By: decided.By, User: decided.User,
		Rule: decided.Rule, Sandbox: decided.Confinement.Sandbox, Reason: decided.Reason, standing: s.standing,
	}
	for above := s.parent; above != nil; above = above.parent {
		d.For = append(d.For, above.agent)
	}
	if decided.Decision == events.AllowSession {
		d.Scope = s.offered[decided.Call]
	}
	delete(s.offered, decided.Call)
	tree := &s.top().standing
	d.standing.Grants = slices.Clip(tree.Grants)
	tree.Grants = append(tree.Grants, decided.Grants...)
	return d
}
