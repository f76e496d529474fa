package loop

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/events"
)

// EnvironmentChange words for the model how its environment differs from what it
// was told. It is empty if nothing does.
func EnvironmentChange(told, now events.Environment) string {
	var lines []string
	switch {
	case now.Branch == told.Branch, now.Branch == "":
	case told.Branch == "":
		lines = append(lines, "Git branch: "+now.Branch)
	default:
		lines = append(lines, fmt.Sprintf("The git branch is now %s; it was %s. Files may have changed, so read them again before you rely on them.", now.Branch, told.Branch))
	}
	if now.Permissions != told.Permissions {
		lines = append(lines, now.Permissions)
	}
	if now.Check != told.Check {
		lines = append(lines, cmp.Or(now.Check, "There is no check now."))
	}
	return strings.Join(lines, "\n")
}

const reasonProfile = "profile"

func (s *State) profileNotice() events.AgentNotified {
	return events.AgentNotified{Reason: reasonProfile, Text: "The user has changed your permissions. " + s.Turn.Environment.Permissions}
}
