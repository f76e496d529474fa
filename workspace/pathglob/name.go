package pathglob

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// glob is one name of a pattern. The plain ends of its alternatives rule out most
// names at little cost, which counts when a command writes thousands of files.
type glob struct {
	text string
	ends []ends // none if the text is plain
}

type ends struct{ start, end string }

func globOf(text string) glob {
	g := glob{text: text}
	if !strings.ContainsAny(text, special) {
		return g
	}
	for _, one := range alternatives(text) {
		first := strings.IndexAny(one+"*", special)
		g.ends = append(g.ends, ends{one[:first], one[strings.LastIndexAny(one, special)+1:]})
	}
	return g
}

// alternatives spells out the braces of a name, unless that takes more than plain cutting or gives too many.
func alternatives(text string) (all []string) {
	const most = 100
	before, rest, _ := strings.Cut(text, "{")
	choices, after, closed := strings.Cut(rest, "}")
	if !closed || strings.ContainsAny(before+choices, `\[{`) {
		return []string{text}
	}
	tails := alternatives(after)
	if len(tails)*(strings.Count(choices, ",")+1) > most {
		return []string{text}
	}
	for choice := range strings.SplitSeq(choices, ",") {
		for _, tail := range tails {
			all = append(all, before+choice+tail)
		}
	}
	return all
}

func (g glob) matches(name string) bool {
	if g.ends == nil {
		return g.text == name
	}
	fits := func(e ends) bool { return strings.HasPrefix(name, e.start) && strings.HasSuffix(name, e.end) }
	return slices.ContainsFunc(g.ends, fits) && doublestar.MatchUnvalidated(g.text, name)
}
