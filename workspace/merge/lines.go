package merge

import (
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/aymanbagabas/go-udiff/lcs"
)

// Binary reports whether content is not text, by git's test.
func Binary(content string) bool { return strings.Contains(content[:min(len(content), 8000)], "\x00") }

// Lines splits text. Each line keeps its end, which the last may lack.
func Lines(text string) []string { return slices.Collect(strings.Lines(text)) }

// hunk replaces the lines from start up to end.
type hunk struct {
	start, end int
	lines      []string
}

// hunks returns, in order, what turns before into after.
func hunks(before, after []string) []hunk {
	skipped := 0
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after, skipped = before[1:], after[1:], skipped+1
	}
	for len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	var found []hunk
	from := pair{}
	for _, to := range append(anchors(before, after), pair{len(before), len(after)}) {
		old, replaced := before[from.before:to.before], after[from.after:to.after]
		if !slices.Equal(old, replaced) {
			for _, d := range lcs.DiffLines(old, replaced) {
				found = append(found, hunk{skipped + from.before + d.Start, skipped + from.before + d.End, replaced[d.ReplStart:d.ReplEnd]})
			}
		}
		from = pair{to.before + 1, to.after + 1}
	}
	return found
}

type pair struct{ before, after int }

// anchors returns the longest run, in order, of lines that occur once on each
// side. Cutting there keeps the pieces small: the library gives up on a piece
// after a hundred differences, and calls the rest of it changed.
func anchors(before, after []string) []pair {
	type sighting struct{ count, at pair }
	seen := make(map[string]sighting, len(before))
	for i, line := range before {
		seen[line] = sighting{count: pair{before: seen[line].count.before + 1}, at: pair{before: i}}
	}
	for i, line := range after {
		if s, known := seen[line]; known {
			s.count.after++
			s.at.after = i
			seen[line] = s
		}
	}
	type link struct {
		pair
		previous *link
	}
	var ends []*link // ends[n] closes the best run of n+1 lines so far
	for _, line := range before {
		s := seen[line]
		if s.count != (pair{1, 1}) {
			continue
		}
		n := sort.Search(len(ends), func(i int) bool { return ends[i].after > s.at.after })
		if n == len(ends) {
			ends = append(ends, nil)
		}
		ends[n] = &link{pair: s.at}
		if n > 0 {
			ends[n].previous = ends[n-1]
		}
	}
	run := make([]pair, len(ends))
	for n := range slices.Backward(run) {
		run[n] = ends[n].pair
		if n > 0 {
			ends[n-1] = ends[n].previous
		}
	}
	return run
}

// Origins gives, for each line of after, its index in before, or -1 if it is new.
func Origins(before, after []string) []int {
	origins, kept := make([]int, 0, len(after)), 0
	for _, h := range append(hunks(before, after), hunk{start: len(before)}) {
		for ; kept < h.start; kept++ {
			origins = append(origins, kept)
		}
		origins, kept = append(origins, slices.Repeat([]int{-1}, len(h.lines))...), h.end
	}
	return origins
}

// maxPrintingWork bounds hunks times bytes, which is what the library spends on a diff.
const maxPrintingWork = 2 << 30

// Unified returns a diff that patch applies, or "" if the texts are equal.
func Unified(beforeName, afterName, before, after string) string {
	lines := Lines(before)
	offsets := make([]int, len(lines)+1)
	for i, line := range lines {
		offsets[i+1] = offsets[i] + len(line)
	}
	var edits []udiff.Edit
	for _, h := range hunks(lines, Lines(after)) {
		edits = append(edits, udiff.Edit{Start: offsets[h.start], End: offsets[h.end], New: strings.Join(h.lines, "")})
	}
	if int64(len(edits))*int64(len(before)) > maxPrintingWork {
		edits = udiff.Lines(before, after) // few and coarse
	}
	diff, _ := udiff.ToUnified(beforeName, afterName, before, edits, udiff.DefaultContextLines) // hunks never overlap
	return diff
}
