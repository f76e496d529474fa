package filelinks

import (
	"path"
	"slices"
	"strings"
)

// nameFilter is a cheap first test of a file's name against the last name of some
// patterns. Matching a whole pattern takes a hundred times as long.
type nameFilter []nameEnds

// nameEnds is the plain text before a glob's first wildcard and after its last, in lower case.
type nameEnds struct{ prefix, suffix string }

func newNameFilter(patterns []string) (filter nameFilter) {
	for _, pattern := range patterns {
		if strings.HasPrefix(pattern, "!") {
			continue
		}
		for path.Base(pattern) == "**" {
			pattern = path.Dir(pattern)
		}
		for _, glob := range expandBraces(strings.ToLower(path.Base(pattern))) {
			const wildcards = `*?[]{}\`
			ends := nameEnds{glob, glob}
			if first := strings.IndexAny(glob, wildcards); first >= 0 {
				ends = nameEnds{glob[:first], glob[strings.LastIndexAny(glob, wildcards)+1:]}
			}
			if !slices.Contains(filter, ends) {
				filter = append(filter, ends)
			}
		}
	}
	return filter
}

// expandBraces leaves a glob as it is if it has escapes or classes, or would grow too much.
func expandBraces(glob string) (expanded []string) {
	const maxGroups = 3
	open := strings.LastIndexByte(glob, '{')
	inside, after, closed := strings.Cut(glob[open+1:], "}")
	if open < 0 || !closed || strings.ContainsAny(glob, `[\`) || strings.Count(glob, "{") > maxGroups {
		return []string{glob}
	}
	for choice := range strings.SplitSeq(inside, ",") {
		expanded = append(expanded, expandBraces(glob[:open]+choice+after)...)
	}
	return expanded
}

func (f nameFilter) mayMatch(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(f, func(ends nameEnds) bool {
		return strings.HasPrefix(name, ends.prefix) && strings.HasSuffix(name, ends.suffix)
	})
}
