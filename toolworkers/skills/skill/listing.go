package skill

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

// maxListing is how many bytes the list of skills may add to a prompt.
const maxListing = 8 << 10

// Listing has a line for each listed skill. To fit, it shortens the longest
// descriptions first, and leaves skills out last. It is empty if there are none.
func (s Set) Listing() string {
	listed := slices.DeleteFunc(slices.Clone(s.List), func(found Skill) bool { return found.Unlisted })
	for length := maxDescription; length >= 24; length = length * 3 / 4 {
		if listing := lines(listed, length); len(listing) <= maxListing {
			return listing
		}
	}
	names := lines(listed, 0)
	if len(names) <= maxListing {
		return names
	}
	const roomForNote = 80
	names = names[:strings.LastIndexByte(names[:maxListing-roomForNote], '\n')+1]
	return fmt.Sprintf("%sand %d more, which %s lists when it is given no name", names, len(listed)-strings.Count(names, "\n"), protocol.ToolSkill)
}

// Describe lists every skill in full.
func (s Set) Describe() string {
	if len(s.List) == 0 {
		return "There are no skills. Each is a file .agents/skills/NAME/" + fileName + ", in the workspace or the user's home."
	}
	return "The skills are:\n" + lines(s.List, maxDescription)
}

func lines(skills []Skill, descriptionLength int) string {
	all := make([]string, len(skills))
	for i, found := range skills {
		all[i] = "- " + found.Name
		if descriptionLength > 0 {
			all[i] += ": " + text.OneLine(found.Description, descriptionLength)
		}
	}
	return strings.Join(all, "\n")
}
