package web

import (
	"fmt"
	"slices"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/permissions/rule"
	"github.com/kamaji/kamaji/web/internal/page"
)

// ceiling is the most that the page may bring about. A turn that it starts has
// just these rights. One that was started elsewhere has its own, so the page must
// not become a way to use those.
type ceiling client.Access

const unrestricted = "unrestricted"

// asks reports whether a person may allow what the profile does not.
func (c ceiling) asks() bool { return rule.Within("ask", c.Rights.Profile) }

// firstMissing returns the first of some rules that the others do not have.
func firstMissing(rules, others []string) (missing string, found bool) {
	for _, wanted := range rules {
		if !slices.Contains(others, wanted) {
			return wanted, true
		}
	}
	return "", false
}

// trusts reports whether the page may allow whatever is asked under some rights,
// for the session too: nothing that gets as far as a question is barred here.
func (c ceiling) trusts(rights events.Rights) bool {
	_, missing := firstMissing(c.Rights.Deny, rights.Deny)
	return c.asks() && !missing
}

// holds fails unless the page may put words before an agent that works in a
// folder with some rights, and with the rules granted to its session so far.
func (c ceiling) holds(workspace string, rights events.Rights, grants []string) error {
	allowed := rights.Allow
	if !c.asks() {
		allowed = slices.Concat(allowed, grants)
	}
	if workspace != c.Workspace {
		return fmt.Errorf("This session works in %s; to go on with it, run kamaji web there.", workspace)
	}
	if !rule.Within(rights.Profile, c.Rights.Profile) {
		return fmt.Errorf("This turn has the profile %s, which is above the page's, %s.", rights.Profile, c.Rights.Profile)
	}
	if missing, found := firstMissing(allowed, c.Rights.Allow); found && c.Rights.Profile != unrestricted {
		return fmt.Errorf("This session is allowed %s, and the page is not.", missing)
	}
	if missing, found := firstMissing(c.Rights.Deny, rights.Deny); found {
		return fmt.Errorf("The page is denied %s, and this turn is not.", missing)
	}
	return nil
}

// exceededBy reports whether an answer would give a session a profile above the ceiling, as one to a plan can.
func (c ceiling) exceededBy(question client.Question, answer string) bool {
	profile := client.PlanProfile(question, answer)
	return profile != "" && !rule.Within(profile, c.Rights.Profile)
}

// limit lowers a task's rights to the ceiling, for a turn that the page brings about with them.
func (c ceiling) limit(rights events.Rights) events.Rights {
	if !rule.Within(rights.Profile, c.Rights.Profile) {
		rights.Profile = c.Rights.Profile
	}
	if c.Rights.Profile != unrestricted {
		rights.Allow = slices.DeleteFunc(slices.Clone(rights.Allow), func(r string) bool { return !slices.Contains(c.Rights.Allow, r) })
	}
	rights.Deny = slices.Compact(slices.Sorted(slices.Values(slices.Concat(rights.Deny, c.Rights.Deny))))
	return rights
}

// controls decides what may be done to one agent of a session. The page shows
// them, and each action is held to them.
func (c ceiling) controls(s *page.Session, shown string) (can page.Controls) {
	agent := s.Tree.Find(shown)
	recorded := c.holds(s.Summary.Workspace, agent.Settings.Rights, s.Tree.Grants)
	refusal, talks := recorded, s.Summary.Kind == events.KindChat || agent != s.Tree.Root
	switch {
	case agent.Open && s.Live():
		can.Stop, can.Steer = true, talks && recorded == nil
	case agent != s.Tree.Root:
		return can
	default:
		refusal = c.holds(s.Summary.Workspace, c.Rights, s.Tree.Grants)
		can.Stop = agent.Open
		can.Send = talks && refusal == nil
		can.Resume = agent.Open && recorded == nil || can.Send && page.EndedEarly(s.Summary) && !agent.Open
	}
	if refusal != nil && talks {
		can.Note = refusal.Error()
	}
	return can
}
