package text

import "strings"

// MatchesWildcard reports whether all of a text fits a pattern in which * stands for any run of characters.
func MatchesWildcard(pattern, text string) bool {
	first, pattern, wild := strings.Cut(pattern, "*")
	text, found := strings.CutPrefix(text, first)
	if !wild {
		return found && text == ""
	}
	parts := strings.Split(pattern, "*")
	for _, part := range parts[:len(parts)-1] {
		if found {
			_, text, found = strings.Cut(text, part)
		}
	}
	return found && strings.HasSuffix(text, parts[len(parts)-1])
}
