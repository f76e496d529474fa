// Package splice changes part of a text and keeps every other byte. It forgives
// what a model cannot see or often gets wrong: line ends, indentation, and the width of
// a gap between words.
package splice

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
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
	// Loose is set if Old matched only with its white space set aside.
	Loose bool
}

// ErrMiss means that Old is not in the text. [Nearest] says what is.
var ErrMiss = errors.New("the text to replace was not found")

// maxGrowth bounds what one edit may add, since All multiplies New.
const maxGrowth = 64 << 20

// Apply makes an edit.
func Apply(text string, edit Edit) (Outcome, error) {
	// Whoever spells out a carriage return that is there means the line ends as written.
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
// "aaa". Those it stops counting early, as there can be one at every byte.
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
	return fmt.Errorf("the text to replace is not unique: it occurs %s times (line %s). Include more of the lines around it, or set replace_all",
		count, strings.Join(numbers, ", "))
}

// Rewrite returns content as the successor of text: with its line ends, unless
// content has carriage returns of its own, and with no final newline if its
// lines had none, unless adding one is the whole change.
func Rewrite(text, content string) string {
	flat := flatten(text)
	if unended := strings.Contains(text, "\n") && !strings.HasSuffix(text, "\n"); unended && toLF(content) != flat.text+"\n" {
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
