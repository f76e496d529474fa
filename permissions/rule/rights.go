package rule

import (
	"slices"

	"github.com/kamaji/kamaji/events"
)

// Extend adds rules to rights, for a call that is judged where their files are not.
func Extend(rights events.Rights, entries []Entry) events.Rights {
	rights.Allow, rights.Deny = slices.Clip(rights.Allow), slices.Clip(rights.Deny)
	for _, entry := range entries {
		if entry.Action == Deny {
			rights.Deny = append(rights.Deny, entry.Rule.String())
		} else {
			rights.Allow = append(rights.Allow, entry.Rule.String())
		}
	}
	return rights
}

// profileRank orders the profiles by what they allow. Neither read-only nor production
// allows all that the other does. An unknown profile is above all.
func profileRank(profile string) int {
	if profile == "production" {
		return 0
	}
	ranked := []string{"read-only", "ask", "dev", "unrestricted"}
	if at := slices.Index(ranked, profile); at >= 0 {
		return at
	}
	return len(ranked)
}

// Within reports whether a profile allows nothing that another does not.
func Within(profile, other string) bool {
	return profile == other || profileRank(profile) < profileRank(other)
}

// Tightens reports whether going from one profile to another takes any right away.
func Tightens(from, to string) bool { return !Within(from, to) }

// Reopen returns the rights of a new turn in a session that last had others. The session
// keeps a stricter profile unless the user chose this one, and each of its deny rules
// unless the same rule is now allowed.
func Reopen(had, asked events.Rights, profileChosen bool) events.Rights {
	if !profileChosen && had.Profile != "" && !Within(asked.Profile, had.Profile) {
		asked.Profile = had.Profile
	}
	asked.Deny = slices.Clip(asked.Deny)
	for _, denied := range had.Deny {
		same := func(text string) bool { return canonical(text) == canonical(denied) }
		if !slices.ContainsFunc(asked.Deny, same) && !slices.ContainsFunc(asked.Allow, same) {
			asked.Deny = append(asked.Deny, denied)
		}
	}
	return asked
}

func canonical(text string) string {
	if r, err := Parse(text); err == nil {
		return r.String()
	}
	return text
}
