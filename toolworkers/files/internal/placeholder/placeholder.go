// Package placeholder finds a comment, such as "... rest unchanged", that a model
// wrote in place of lines that it meant to keep.
package placeholder

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// manyLines is the loss that counts even if as many new lines come with it.
const manyLines = 4

// Find returns a placeholder that a change adds, and how many lines go missing where
// it stands. lost is 0 if there is no such placeholder.
func Find(before, after string) (comment string, lost int) {
	if before, after = withoutCommonEnds(before, after); before == "" {
		return "", 0
	}
	old, changed := trimmedLines(before), trimmedLines(after)
	surplus := map[string]int{} // how many more times the new text has a line
	for _, line := range changed {
		surplus[line]++
	}
	for _, line := range old {
		surplus[line]--
	}
	isNew := func(line string) bool { return surplus[line] > 0 && isPlaceholder(line) }
	if !slices.ContainsFunc(changed, isNew) {
		return "", 0
	}
	for _, region := range regions(old, changed) {
		added := changed[region.ReplStart:region.ReplEnd]
		at := slices.IndexFunc(added, isNew)
		if at < 0 {
			continue
		}
		lost := count(old[region.Start:region.End], func(line string) bool { return surplus[line] < 0 && isCode(line) })
		written := count(added, func(line string) bool { return surplus[line] > 0 && isCode(line) })
		if lost > written || lost >= manyLines {
			return added[at], lost
		}
	}
	return "", 0
}

// withoutCommonEnds drops the whole lines with which both texts start and end, so
// that a small edit of a large file is quick to judge.
func withoutCommonEnds(a, b string) (string, string) {
	for line := range strings.Lines(a) {
		if !strings.HasPrefix(b, line) || !strings.HasSuffix(line, "\n") && b != line {
			break
		}
		a, b = a[len(line):], b[len(line):]
	}
	for a != "" {
		line := a[strings.LastIndexByte(a[:len(a)-1], '\n')+1:]
		rest, ends := strings.CutSuffix(b, line)
		if !ends || rest != "" && !strings.HasSuffix(rest, "\n") {
			break
		}
		a, b = a[:len(a)-len(line)], rest
	}
	return a, b
}

func trimmedLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// regions joins the changes that only blank lines and brackets keep apart, since a
// diff pairs those up by chance.
func regions(old, changed []string) (joined []lcs.Diff) {
	for _, next := range lcs.DiffLines(old, changed) {
		if last := len(joined) - 1; last >= 0 && !slices.ContainsFunc(old[joined[last].End:next.Start], hasWords) {
			joined[last].End, joined[last].ReplEnd = next.End, next.ReplEnd
		} else {
			joined = append(joined, next)
		}
	}
	return joined
}

func count(lines []string, counts func(string) bool) (n int) {
	for _, line := range lines {
		if counts(line) {
			n++
		}
	}
	return n
}
