package rule

import "strings"

// Describe says in words what some allow rules cover, as an answer to "what does this allow?".
func Describe(texts []string) string {
	phrases := make([]string, len(texts))
	for i, text := range texts {
		phrases[i] = text
		if r, err := Parse(text); err == nil {
			phrases[i] = r.describe()
		}
	}
	if last := len(phrases) - 1; last > 0 {
		return strings.Join(phrases[:last], "; ") + "; and " + phrases[last]
	}
	return strings.Join(phrases, "")
}

func (r Rule) describe() string {
	switch {
	case r.Kind == Shell && strings.HasPrefix(r.Pattern, exactMark):
		return "this exact command line"
	case r.Kind == Shell:
		return "any `" + r.Pattern + "` command, except destructive forms"
	case r.Kind == Write && r.Pattern == "**":
		return "every file change in this workspace, except to protected files"
	case r.Kind == Write:
		return "changing " + r.Pattern
	case r.Kind == Read:
		return "reading " + r.Pattern
	case r.Kind == Net:
		return "any request to " + r.Pattern
	}
	return "every call of " + r.Pattern
}
