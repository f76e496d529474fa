package loop

import (
	"fmt"
	"slices"

	"github.com/kamaji/kamaji/events"
)

// Tree is what a top-level session shares with its descendants: one budget, one
// set of grants, and the record of each child. It is a fold of all their events,
// so it outlasts a crash. The zero Tree has seen none.
type Tree struct {
	Limits events.Limits
	Spend  events.Spend // in this turn
	Grants []string
	// Rights are the top-level session's. No child's profile may allow more.
	Rights events.Rights
	// Check is that of the top-level turn, without its files.
	Check events.CheckDefinition
	Work  Work // in this turn

	members map[string]*member // the children of this turn, at all depths
}

type member struct {
	parent  *member
	depth   int
	working map[string]events.Plan // its unfinished calls
	ended   bool
	record  Account
}

// Apply folds in the next event of any of the tree's sessions. root is the
// top-level one.
func (t *Tree) Apply(root string, event events.Event) {
	t.Spend.Count(event.Data)
	t.Work.apply(root, event)
	if event.Session == root {
		t.Rights.Apply(event.Data)
	}
	switch data := event.Data.(type) {
	case events.SessionStarted:
		if data.Parent != "" {
			t.join(data.Parent, event.Session)
		}
	case events.TurnStarted:
		if event.Session == root {
			t.Limits, t.Spend, t.members = data.Settings.Limits, events.Spend{}, nil
			t.Check, t.Check.Files = data.CheckDefinition, nil
		}
	case events.PermissionDecided:
		for _, grant := range data.Grants {
			if !slices.Contains(t.Grants, grant) {
				t.Grants = append(t.Grants, grant)
			}
		}
	}
	if child := t.members[event.Session]; child != nil {
		child.apply(event)
	}
}

func (t *Tree) join(parent, child string) {
	if t.members == nil {
		t.members = map[string]*member{}
	}
	t.members[child] = &member{parent: t.members[parent], depth: t.depth(parent) + 1, working: map[string]events.Plan{}}
}

func (t *Tree) depth(session string) int {
	if child := t.members[session]; child != nil {
		return child.depth
	}
	return 0
}

// Admit counts a new child, unless the tree is as deep or as large as it may be.
// Its refusal is for the model.
func (t *Tree) Admit(parent, child string) error {
	switch limits := t.Limits; {
	case limits.Depth > 0 && t.depth(parent) >= limits.Depth:
		return fmt.Errorf("Not delegated: agents are already %d deep, which is the limit. Do the task yourself, or report what is needed.", limits.Depth)
	case limits.Agents > 0 && len(t.members) >= limits.Agents:
		return fmt.Errorf("Not delegated: this turn has used its %d agents. Do the task yourself, or report what is left.", limits.Agents)
	}
	t.join(parent, child)
	return nil
}

// Withdraw gives back the place of a child that was admitted and could not begin.
func (t *Tree) Withdraw(child string) { delete(t.members, child) }

func (m *member) apply(event events.Event) {
	var plan events.Plan
	switch data := event.Data.(type) {
	case events.ToolStarted:
		m.working[data.Call] = data.Plan
	case events.ToolFinished:
		plan = m.working[data.Call]
		delete(m.working, data.Call)
	case events.TurnStarted:
		m.ended = false
	case events.TurnFinished:
		m.ended = true
	}
	for above := m; above != nil; above = above.parent {
		above.record.add(event, plan)
	}
}

// Account returns what a child and its own children have done.
func (t *Tree) Account(child string) Account {
	if m := t.members[child]; m != nil {
		account := m.record
		account.Changed, account.Commands = slices.Clone(account.Changed), slices.Clone(account.Commands)
		return account
	}
	return Account{}
}

// Doing words what a child is busy with.
func (t *Tree) Doing(child string) string {
	m := t.members[child]
	switch {
	case m == nil:
		return "starting"
	case m.ended:
		return "finished; wait for it to get its report"
	}
	var titles []string
	for _, plan := range m.working {
		titles = append(titles, plan.Title)
	}
	if titles == nil {
		return "working"
	}
	return "running " + slices.Min(titles)
}
