// Package audit folds the ledger into the list of its permission decisions.
package audit

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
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

	access protocol.Access
}

// What formats the effects in the syntax of rules.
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

type session struct {
	readOnly bool // even once its plan is approved
	parent   *session
	agent    string
	access   protocol.Access     // the top-level session's has the tree's grants
	offered  map[string][]string // the scope of each open question
}

func (s *session) top() *session {
	for s.parent != nil {
		s = s.parent
	}
	return s
}

// Read calls each for every decision that a filter selects, oldest first.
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
			s.access.Rights.Apply(event.Data)
			switch data := event.Data.(type) {
			case events.SessionStarted:
				s.begin(data, sessions)
			case events.TurnStarted:
				s.access.ReadOnly, s.access.PersonaDeny, s.readOnly = data.ReadOnly || data.PlanFirst, data.PersonaDeny, data.ReadOnly
				s.access.PersonaTools = data.PersonaTools
			case events.PlanApproved:
				s.access.ReadOnly = s.readOnly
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
	s.access.Workspace = started.Workspace
	if started.Isolated {
		s.access.Origin = started.Origin
	}
	if parent := sessions[started.Parent]; parent != nil && parent.top() != s {
		s.parent = parent
		if project := s.top().access.Project(); project != started.Workspace {
			s.access.Origin = project
		}
	}
}

func (s *session) decide(event events.Event, decided events.PermissionDecided) Decision {
	d := Decision{
		Time: event.Time, Session: event.Session, Seq: event.Seq, Workspace: s.access.Project(), Agent: event.Agent,
		Call: decided.Call, Tool: decided.Tool, Effects: decided.Effects, Decision: decided.Decision, By: decided.By, User: decided.User,
		Rule: decided.Rule, Sandbox: decided.Confinement.Sandbox, Reason: decided.Reason, access: s.access,
	}
	for above := s.parent; above != nil; above = above.parent {
		d.For = append(d.For, above.agent)
	}
	if decided.Decision == events.AllowSession {
		d.Scope = s.offered[decided.Call]
	}
	delete(s.offered, decided.Call)
	tree := &s.top().access
	d.access.Grants = slices.Clip(tree.Grants)
	tree.Grants = append(tree.Grants, decided.Grants...)
	return d
}

func Columns() []string {
	return strings.Fields("time session seq workspace agent for tool effects decision by rule scope sandbox reason")
}

func (d Decision) Cells() []string {
	cells := []string{
		d.Time.UTC().Format(time.RFC3339), d.Session, strconv.FormatUint(d.Seq, 10), d.Workspace, d.Agent, strings.Join(d.For, " "),
		d.Tool, d.What(), string(d.Decision), string(d.By), d.Rule, strings.Join(d.Scope, " "), strconv.FormatBool(d.Sandbox), d.Reason,
	}
	for i, cell := range cells {
		cells[i] = escapeFormulas(text.Visible(cell))
	}
	return cells
}

// escapeFormulas puts a quote before whatever a spreadsheet could take for a formula. A spreadsheet
// that splits at semicolons starts a cell after each of them, and at each line.
func escapeFormulas(cell string) string {
	var out strings.Builder
	starts := true
	for _, c := range cell {
		if starts && strings.ContainsRune("=+-@＝＋－＠", c) {
			out.WriteByte('\'')
		}
		out.WriteRune(c)
		starts = c == ';' || c == '\n' || c == '\t' || starts && (unicode.IsSpace(c) || c == '"')
	}
	return out.String()
}
