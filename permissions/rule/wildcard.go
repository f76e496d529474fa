package rule

import (
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/internal/text"
)

// wildcardMark starts a shell rule whose * stands for any text. Such a rule can only deny: a * would let anything be appended.
const wildcardMark = "*="

// ForWildcard returns the rule that denies the commands that fit a pattern.
func ForWildcard(pattern string) Rule {
	return Rule{Kind: Shell, Pattern: wildcardMark + strings.Join(strings.Fields(pattern), " ")}
}

// DeniesLine reports whether a shell rule denies a command line as it is written. A wildcard is also tried on each of its
// parts, since their words are judged only with globs and variables expanded.
func (r Rule) DeniesLine(line string) bool {
	if !strings.HasPrefix(r.Pattern, wildcardMark) {
		return r.CoversLine(line)
	}
	parts := strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(";&|\n", c) })
	return slices.ContainsFunc(append(parts, line), func(part string) bool { return r.fitsWildcard(strings.Fields(part)) })
}

func (r Rule) fitsWildcard(words []string) bool {
	pattern, wild := strings.CutPrefix(r.Pattern, wildcardMark)
	if !wild || len(words) == 0 {
		return false
	}
	line := strings.Join(words, " ")
	fits := func(line string) bool {
		return text.MatchesWildcard(pattern, line) || text.MatchesWildcard(pattern, line+" ")
	}
	return fits(line) || fits(path.Base(words[0])+line[len(words[0]):])
}
