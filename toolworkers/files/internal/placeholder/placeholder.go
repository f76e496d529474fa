// Package placeholder finds a comment, such as "... rest unchanged", that a model
// wrote in place of lines that it meant to keep.
package placeholder

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// Thresholds, in lost lines of code, above which an edit looks suspicious.
const someLines, manyLines = 4, 8

// candidate is a new comment, with the changed region around it.
type candidate struct {
	wording
	lost, written int  // lines of code
	mostOfFile    bool // half the file's code, or more, is lost
	// A comment is alone if no code comes right after it, and describes if new code does.
	alone, describes bool
	last             bool // no new code comes after it at all
}

// isPlaceholder decides whether the comment takes the place of the lost lines. The more of
// them are gone with nothing in their place, the less its wording matters.
func (g candidate) isPlaceholder() bool {
	gone := g.lost - g.written
	shrunk := gone >= someLines && g.lost >= 3*g.written
	mostlyGone := shrunk && g.lost >= manyLines && g.mostOfFile
	switch g.wording {
	case elision:
		return gone > 0 || g.lost >= someLines
	case claim:
		return shrunk || !g.describes && (gone > 1 || gone > 0 && g.written == 0) || g.alone && g.lost >= manyLines
	case hint:
		return g.alone && shrunk && (g.lost >= manyLines || g.mostOfFile) || mostlyGone && g.lost >= manyLines*g.written
	case ordinary:
		return mostlyGone && g.alone && g.last
	default:
		return false
	}
}

// Find returns a placeholder that a change adds, and how many lines go missing where
// it stands. lost is 0 if there is no such placeholder.
func Find(before, after string) (comment string, lost int) {
	removed, inserted, following := withoutCommonEnds(before, after)
	if removed == "" {
		return "", 0
	}
	c := newChange(removed, inserted, following)
	if !slices.ContainsFunc(c.changed, func(line string) bool { return c.countChange[line] > 0 && wordingOf(line) != none }) {
		return "", 0
	}
	total := 0
	for line := range strings.Lines(before) {
		line = strings.TrimSpace(line)
		if hasWords(line) && !isComment(line) {
			total++
		}
	}
	for _, region := range regions(c.old, c.changed) {
		g := candidate{lost: count(c.old[region.Start:region.End], c.isLost), last: true}
		if g.lost == 0 {
			continue
		}
		g.written = count(c.changed[region.ReplStart:region.ReplEnd], c.isWritten)
		g.mostOfFile = 2*g.lost >= total
		for at := region.ReplEnd - 1; at >= region.ReplStart; at-- {
			if line := c.changed[at]; c.countChange[line] > 0 && c.withContext(at, g).isPlaceholder() {
				return line, g.lost
			}
			g.last = g.last && !c.isWritten(c.changed[at])
		}
	}
	return "", 0
}

// change is the part of a file that differs.
type change struct {
	old, changed []string       // trimmed
	raw          []string       // changed, as it is, and then the line that follows
	countChange  map[string]int // how many more times the new text has a line
	commentedOut map[string]bool
}

func newChange(removed, inserted, following string) change {
	c := change{old: trimmedLines(removed), changed: trimmedLines(inserted), countChange: map[string]int{}, commentedOut: map[string]bool{}}
	c.raw = append(slices.Collect(strings.Lines(inserted)), following)
	for _, line := range c.changed {
		c.countChange[line]++
		if isComment(line) {
			c.commentedOut[strings.Trim(line, commentMarks)] = true
		}
	}
	for _, line := range c.old {
		c.countChange[line]--
	}
	return c
}

// isLost does not count a line that is only commented out.
func (c change) isLost(line string) bool {
	return c.countChange[line] < 0 && isCode(line) && !c.commentedOut[strings.Trim(line, commentMarks)]
}

func (c change) isWritten(line string) bool { return c.countChange[line] > 0 && isCode(line) }

// withContext fills in a candidate's wording and what follows it.
func (c change) withContext(at int, g candidate) candidate {
	g.wording = wordingOf(c.changed[at])
	if g.wording == none {
		return g
	}
	next := at + 1
	for next < min(len(c.changed), at+manyLines) && isComment(c.changed[next]) {
		next++
	}
	switch line := strings.TrimSpace(c.raw[next]); {
	case isCode(c.changed[at]):
		g.describes = true
	case !hasWords(line) || indent(c.raw[next]) < indent(c.raw[at]):
		g.alone = true
	default:
		g.describes = next < len(c.changed) && c.isWritten(line)
	}
	if g.wording == ordinary && (next > at+1 || at > 0 && isComment(c.changed[at-1])) {
		g.wording = none // one line of a longer comment says nothing by itself
	}
	return g
}

func indent(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// withoutCommonEnds drops the whole lines with which both texts start and end, so
// that a small edit of a large file is quick to judge. following is the first of
// those at the end.
func withoutCommonEnds(a, b string) (_, _, following string) {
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
		a, b, following = a[:len(a)-len(line)], rest, line
	}
	return a, b, following
}

func trimmedLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// regions joins the changes that only blank lines, brackets and repeated lines keep
// apart, since a diff pairs those up by chance.
func regions(old, changed []string) (joined []lcs.Diff) {
	times := map[string]int{}
	for _, line := range old {
		times[line]++
	}
	distinct := func(line string) bool { return times[line] == 1 && hasWords(line) }
	for _, next := range lcs.DiffLines(old, changed) {
		if last := len(joined) - 1; last >= 0 && !slices.ContainsFunc(old[joined[last].End:next.Start], distinct) {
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
