package splice

import (
	"regexp"
	"strings"
)

// maxRespaced bounds the Old that is made into a pattern.
const maxRespaced = 16 << 10

// gaps returns the start and end of each run of blanks between two words of one line.
func gaps(text string) (found [][2]int) {
	for start := 1; start < len(text); start++ {
		end := start + len(indentOf(text[start:]))
		if end > start && end < len(text) && text[start-1] != '\n' && text[end] != '\n' && indentOf(text[start-1:start]) == "" {
			found = append(found, [2]int{start, end})
		}
		start = max(start, end-1)
	}
	return found
}

// respace restates an edit for the one place, if there is just one, that differs from Old
// only in the width of its gaps, as aligned code does. New gets the text's gaps too.
func respace(text string, edit Edit) (Edit, bool) {
	given := gaps(edit.Old)
	if len(given) == 0 || len(edit.Old) > maxRespaced {
		return edit, false
	}
	var pattern strings.Builder
	done := 0
	for _, gap := range given {
		pattern.WriteString(regexp.QuoteMeta(edit.Old[done:gap[0]]) + `[ \t]+`)
		done = gap[1]
	}
	compiled, err := regexp.Compile(pattern.String() + regexp.QuoteMeta(edit.Old[done:]))
	if err != nil {
		return edit, false
	}
	matches := compiled.FindAllStringIndex(text, 2)
	if len(matches) != 1 || !breaksWords(text, matches[0][0]) || !breaksWords(text, matches[0][1]) {
		return edit, false
	}
	actual := text[matches[0][0]:matches[0][1]]
	var swaps []string
	for i, gap := range gaps(actual) {
		if was := edit.Old[given[i][0]-1 : given[i][1]+1]; was != actual[gap[0]-1:gap[1]+1] {
			swaps = append(swaps, was, actual[gap[0]-1:gap[1]+1])
		}
	}
	return Edit{Old: actual, New: strings.NewReplacer(swaps...).Replace(edit.New)}, true
}
