// Package merge compares and merges texts by lines. It is pure, and keeps every
// byte: line ends and encodings are never converted.
package merge

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/aymanbagabas/go-udiff/lcs"
)

// ThreeWay returns base with the changes of both ours and theirs. It reports
// false, and returns no text, if they change the same lines in different ways,
// add different lines at the same place, or both change a binary file. Changes
// to neighbouring lines do merge.
func ThreeWay(base, ours, theirs string) (string, bool) {
	switch {
	case ours == base:
		return theirs, true
	case theirs == base, theirs == ours:
		return ours, true
	case Binary(base), Binary(ours), Binary(theirs):
		return "", false
	}
	// The final line end is merged separately, or a line added after a last line that
	// has none would count as a change to that line.
	end := lineEnd(base, ours, theirs)
	open := unended(theirs)
	if unended(ours) != unended(base) {
		open = unended(ours)
	}
	lines := Lines(ended(base, end))
	merged, ok := apply(lines, slices.Concat(hunks(lines, Lines(ended(ours, end))), hunks(lines, Lines(ended(theirs, end)))))
	if open {
		merged = strings.TrimSuffix(merged, end)
	}
	return merged, ok
}

func apply(lines []string, changes []hunk) (string, bool) {
	slices.SortFunc(changes, func(a, b hunk) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	var merged []string
	last := hunk{start: -1}
	for _, h := range changes {
		samePlace := h.start == last.start && h.end == last.end
		switch {
		case samePlace && slices.Equal(h.lines, last.lines):
			continue
		case samePlace, h.start < last.end:
			return "", false
		}
		merged = append(append(merged, lines[last.end:h.start]...), h.lines...)
		last = h
	}
	return strings.Join(append(merged, lines[last.end:]...), ""), true
}

func unended(text string) bool { return text != "" && !strings.HasSuffix(text, "\n") }

func ended(text, end string) string {
	if unended(text) {
		return text + end
	}
	return text
}

// lineEnd returns the last line end of the first text that has one.
func lineEnd(texts ...string) string {
	for _, text := range texts {
		if at := strings.LastIndexByte(text, '\n'); at > 0 && text[at-1] == '\r' {
			return "\r\n"
		} else if at >= 0 {
			break
		}
	}
	return "\n"
}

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
		before, after = before[1:], after[1:]
		skipped++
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

// anchors returns the longest ordered run of lines that occur once on each side, as patience diff does. Cutting there
// keeps the pieces small: the library gives up on a piece after a hundred differences, and marks the rest as changed.
func anchors(before, after []string) []pair {
	type occurrences struct{ count, at pair }
	seen := make(map[string]occurrences, len(before))
	for i, line := range before {
		seen[line] = occurrences{count: pair{before: seen[line].count.before + 1}, at: pair{before: i}}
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
	origins := make([]int, 0, len(after))
	kept := 0
	for _, h := range append(hunks(before, after), hunk{start: len(before)}) {
		for ; kept < h.start; kept++ {
			origins = append(origins, kept)
		}
		origins = append(origins, slices.Repeat([]int{-1}, len(h.lines))...)
		kept = h.end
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
