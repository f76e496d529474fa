package lsp

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"

	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/paths"
	"github.com/kamaji/kamaji/workspace/merge"
)

// problem is one error in a file of the workspace.
type problem struct {
	path         string
	line, column int // from 0; the column counts UTF-16 units, as LSP does
	message      string
	source       string // the text of the line
}

// edit is one file's part of a call.
type edit struct {
	path            string
	before, after   string
	existed, exists bool
}

var positions = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(:|\b[Ll]ine )\d+`) })

// gist is a message without the positions that it cites, which move with the lines.
func (p problem) gist() string { return positions().ReplaceAllString(p.message, "$1") }

// identity is what two errors must share to count as the same one, under one way of comparing them.
type identity struct {
	gist, path, source string
	line               int
}

// pairOff removes from both lists the errors that have the same identity, one for one. An error
// for which ofOld or ofNew returns false stays.
func pairOff(old, now []problem, ofOld, ofNew func(problem) (identity, bool)) (_, _ []problem) {
	unpaired, paired := map[identity]int{}, map[identity]int{}
	for _, p := range old {
		if id, ok := ofOld(p); ok {
			unpaired[id]++
		}
	}
	now = slices.DeleteFunc(slices.Clone(now), func(p problem) bool {
		id, ok := ofNew(p)
		if ok = ok && unpaired[id] > 0; ok {
			unpaired[id]--
			paired[id]++
		}
		return ok
	})
	old = slices.DeleteFunc(slices.Clone(old), func(p problem) bool {
		id, ok := ofOld(p)
		if ok = ok && paired[id] > 0; ok {
			paired[id]--
		}
		return ok
	})
	return old, now
}

// introduced returns the errors after some edits that were not there before them.
func introduced(before, after []problem, edits []edit) []problem {
	origins := map[string][]int{}
	for _, e := range edits {
		origins[e.path] = merge.Origins(merge.Lines(e.before), merge.Lines(e.after))
	}
	inPlace := func(p problem) (identity, bool) { return identity{gist: p.gist(), path: p.path, line: p.line}, true }
	// The line is the same, wherever it now is.
	before, after = pairOff(before, after, inPlace, func(p problem) (identity, bool) {
		if lines, edited := origins[p.path]; edited && p.line < len(lines) {
			p.line = lines[p.line]
		}
		return inPlace(p)
	})
	// The line was moved, perhaps to another file.
	bySource := func(p problem) (identity, bool) {
		_, edited := origins[p.path]
		return identity{gist: p.gist(), source: strings.TrimSpace(p.source)}, edited
	}
	before, after = pairOff(before, after, bySource, bySource)
	// The line was changed, and kept its error.
	byFile := func(p problem) (identity, bool) { return identity{gist: p.gist(), path: p.path}, true }
	_, after = pairOff(before, after, byFile, byFile)
	return after
}

// remaining returns those of the current errors that were found earlier, at their current positions.
func remaining(earlier, current []problem, edits []edit) []problem {
	others := map[problem]int{}
	for _, p := range introduced(earlier, current, edits) {
		others[p]++
	}
	return slices.DeleteFunc(slices.Clone(current), func(p problem) bool { return others[p] > 0 })
}

const (
	maxListed  = 20
	maxMessage = 300
)

// describe words a server's errors for a model. Each takes one line, so that a message cannot pose as anything else.
func describe(server string, problems []problem, late bool) string {
	if len(problems) == 0 {
		return ""
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s reports %d new error", server, len(problems))
	if len(problems) > 1 {
		out.WriteString("s")
	}
	if late {
		out.WriteString(" since your earlier edits")
	}
	out.WriteString(":")
	for _, p := range problems[:min(len(problems), maxListed)] {
		fmt.Fprintf(&out, "\n%s: %s", p.position(), text.OneLine(p.message, maxMessage))
	}
	if more := len(problems) - maxListed; more > 0 {
		fmt.Fprintf(&out, "\nand %d more", more)
	}
	return out.String()
}

// position counts lines and characters from 1.
func (p problem) position() string {
	units := utf16.Encode([]rune(p.source))
	column := len(utf16.Decode(units[:min(p.column, len(units))]))
	return fmt.Sprintf("%s:%d:%d", paths.Show(p.path), p.line+1, column+1)
}

func byPosition(a, b problem) int {
	return cmp.Or(cmp.Compare(a.path, b.path), a.line-b.line, a.column-b.column, cmp.Compare(a.message, b.message))
}
