// Package splice changes part of a text and keeps every other byte. It tolerates what a
// model cannot see or often gets wrong: line ends, indentation and spaces between words.
package splice

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// Edit replaces Old, which is not empty, with New.
type Edit struct {
	Old, New string
	All      bool // every match; otherwise there must be just one
}

// Outcome is a text after an edit.
type Outcome struct {
	Text  string
	Count int
	// Loose is set if Old matched only with its whitespace ignored.
	Loose bool
}

// ErrMiss means that Old is not in the text. [Nearest] says what is.
var ErrMiss = errors.New("the text to replace was not found")

// maxGrowth bounds what one edit may add, since All multiplies New.
const maxGrowth = 64 << 20

// Apply makes an edit.
func Apply(text string, edit Edit) (Outcome, error) {
	// If Old has a carriage return and matches as it is, line ends are taken literally.
	literal := strings.Contains(edit.Old, "\r") && strings.Contains(text, edit.Old)
	flat := flattened{raw: text, text: text}
	if !literal {
		flat = flatten(text)
		if strings.Contains(edit.Old, "\r\n") {
			edit.Old, edit.New = toLF(edit.Old), toLF(edit.New)
		}
	}
	starts := occurrences(flat.text, edit.Old, !edit.All)
	switch {
	case len(starts) == 0:
		if respaced, ok := respace(flat.text, edit); ok {
			outcome, err := Apply(text, respaced)
			outcome.Loose = true
			return outcome, err
		}
		return applyLoosely(flat, edit)
	case len(starts) > 1 && !edit.All:
		return Outcome{}, ambiguous(flat.text, starts)
	case len(starts)*(len(edit.New)-len(edit.Old)) > maxGrowth:
		return Outcome{}, fmt.Errorf("replacing all %d matches would add more than %d MB; match less", len(starts), maxGrowth>>20)
	case literal:
		return Outcome{Text: strings.ReplaceAll(text, edit.Old, edit.New), Count: len(starts)}, nil
	}
	lines := align(edit.Old, edit.New)
	var out strings.Builder
	done := 0
	for _, start := range starts {
		out.WriteString(text[done:flat.rawOffset(start)])
		flat.render(&out, start, start+len(edit.Old), lines)
		done = flat.rawOffset(start + len(edit.Old))
	}
	out.WriteString(text[done:])
	return Outcome{Text: out.String(), Count: len(starts)}, nil
}

// occurrences finds overlapping ones too if asked, since "aa" is not unique in
// "aaa". It then stops at maxCounted, since there can be one at every byte.
func occurrences(text, old string, overlapping bool) (starts []int) {
	for from := 0; !overlapping || len(starts) <= maxCounted; {
		at := strings.Index(text[from:], old)
		if at < 0 {
			break
		}
		starts = append(starts, from+at)
		from += at + 1
		if !overlapping {
			from += len(old) - 1
		}
	}
	return starts
}

const maxCounted, maxListed = 100, 8

func ambiguous(text string, starts []int) error {
	count := strconv.Itoa(len(starts))
	if len(starts) > maxCounted {
		count = fmt.Sprint("more than ", maxCounted)
	}
	var numbers []string
	for _, start := range starts[:min(len(starts), maxListed)] {
		numbers = append(numbers, strconv.Itoa(1+strings.Count(text[:start], "\n")))
	}
	numbers = slices.Compact(numbers)
	if len(starts) > maxListed {
		numbers = append(numbers, "...")
	}
	return fmt.Errorf("the text to replace is not unique: it occurs %s times (line %s). "+
		"Include more of the lines around it, or set replace_all", count, strings.Join(numbers, ", "))
}

// Rewrite returns content in the style of the text that it replaces. It gets the text's
// line ends, unless it has carriage returns of its own. It gets no final newline if the
// text had none, unless adding one is the whole change.
func Rewrite(text, content string) string {
	flat := flatten(text)
	if noFinalNewline := strings.Contains(text, "\n") && !strings.HasSuffix(text, "\n"); noFinalNewline && toLF(content) != flat.text+"\n" {
		if trimmed := strings.TrimRight(content, "\r\n"); toLF(content[len(trimmed):]) == "\n" && trimmed != "" {
			content = trimmed
		}
	}
	if len(flat.returns) == 0 || strings.Contains(content, "\r") {
		return content
	}
	var out strings.Builder
	flat.render(&out, 0, len(flat.text), align(flat.text, content))
	return out.String()
}

// Insert puts whole lines after a line, counted from 1; 0 is the start.
func Insert(text string, after int, addition string) (string, error) {
	lines := slices.Collect(strings.Lines(text))
	if after > len(lines) {
		return "", fmt.Errorf("it ends at line %d, so there is no line %d to insert after", len(lines), after)
	}
	addition = withoutEnd(addition)
	if after == len(lines) && text != "" && !strings.HasSuffix(text, "\n") {
		return text + Continue(text, "\n"+addition), nil
	}
	neighbours := strings.Join(lines[:min(max(after, 1), len(lines))], "")
	return strings.Join(slices.Insert(lines, after, Continue(neighbours, addition+"\n")), ""), nil
}

// Continue returns addition with the line end that text last used.
func Continue(text, addition string) string {
	if last := strings.LastIndexByte(text, '\n'); last > 0 && text[last-1] == '\r' {
		return strings.ReplaceAll(toLF(addition), "\n", "\r\n")
	}
	return addition
}

func toLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

// flattened is a text with LF for each CRLF, in which matches are searched for.
type flattened struct {
	raw, text string
	returns   []int // where text has a line feed that follows a carriage return in raw
	feeds     []int // where it has any; nil if there are no returns
}

func flatten(raw string) flattened {
	flat := flattened{raw: raw, text: toLF(raw)}
	if len(flat.text) == len(raw) {
		return flat
	}
	for at := range len(raw) {
		if raw[at] != '\n' {
			continue
		}
		if at > 0 && raw[at-1] == '\r' {
			flat.returns = append(flat.returns, at-1-len(flat.returns))
		}
		flat.feeds = append(flat.feeds, at-len(flat.returns))
	}
	return flat
}

// rawOffset never falls between a carriage return and its line feed.
func (f flattened) rawOffset(offset int) int {
	before, _ := slices.BinarySearch(f.returns, offset)
	return offset + before
}

// endOf returns the end of a line, counted from the one that holds offset. A last
// line that has none takes its neighbour's.
func (f flattened) endOf(offset, line int) string {
	if len(f.feeds) == 0 {
		return "\n"
	}
	first, _ := slices.BinarySearch(f.feeds, offset)
	if _, found := slices.BinarySearch(f.returns, f.feeds[min(first+line, len(f.feeds)-1)]); found {
		return "\r\n"
	}
	return "\n"
}

// newLine is a line of the replacement.
type newLine struct {
	text string
	old  int  // the line of the match that it is, replaces or follows
	kept bool // it is that line, unchanged
}

// align pairs the lines of a replacement with those that it replaces.
func align(old, replacement string) []newLine {
	from, to := strings.Split(old, "\n"), strings.Split(replacement, "\n")
	lines := make([]newLine, 0, len(to))
	last := lcs.Diff{Start: len(from), End: len(from), ReplStart: len(to), ReplEnd: len(to)}
	for _, change := range append(lcs.DiffLines(from, to), last) {
		for i := len(lines); i < change.ReplStart; i++ {
			lines = append(lines, newLine{text: to[i], old: change.Start - change.ReplStart + i, kept: true})
		}
		for i := change.ReplStart; i < change.ReplEnd; i++ {
			lines = append(lines, newLine{text: to[i], old: max(min(change.Start+i-change.ReplStart, change.End-1), 0)})
		}
	}
	return lines
}

// render writes lines in place of text[start:end]. A kept line is copied from the
// text, and every line ends as its counterpart does.
func (f flattened) render(out *strings.Builder, start, end int, lines []newLine) {
	matched := strings.Split(f.text[start:end], "\n")
	// A match that stops after a line feed has no part in the line that follows.
	lastLine := strings.Count(strings.TrimSuffix(f.text[start:end], "\n"), "\n")
	for i, line := range lines {
		if line.kept {
			line.text = matched[line.old]
		}
		out.WriteString(line.text)
		switch {
		case i == len(lines)-1:
		case !line.kept && strings.HasSuffix(line.text, "\r"):
			out.WriteByte('\n')
		default:
			out.WriteString(f.endOf(start, min(line.old, lastLine)))
		}
	}
}
