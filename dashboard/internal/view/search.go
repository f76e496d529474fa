package view

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
)

// MaxHits is how many places a search keeps.
const MaxHits = 100_000

// What content may also offer to a search.
type (
	// sourced gives a block's text without laying it out, and with the parts that are collapsed.
	sourced interface{ Source(i int) string }
	// expandable shows more of a block.
	expandable interface{ Expand(i int) }
)

// Search is the places of a text in some blocks, whatever its case. A [Scroll] that is given one
// marks them, and moves to the current one.
type Search struct {
	// Hidden is set once a window has found that the current hit is in a part that is not laid out.
	Hidden bool

	query string
	hits  []hit
	at    int
	moved bool // the next window is to show the current hit
	place place
}

// hit is the nth occurrence in a block.
type hit struct{ block, nth int }

// NewSearch begins at the first hit from a block on or, going backward, the last one up to it.
func NewSearch(content Blocks, query string, from int, backward bool) *Search {
	s := &Search{query: styled.Lower(query)}
	for i := 0; query != "" && i < content.Len(); i++ {
		for nth := range min(strings.Count(styled.Lower(source(content, i)), s.query), MaxHits-len(s.hits)) {
			s.hits = append(s.hits, hit{i, nth})
		}
	}
	steps := 0
	if backward {
		from, steps = from+1, -1
	}
	s.at, _ = slices.BinarySearchFunc(s.hits, from, func(h hit, block int) int { return cmp.Compare(h.block, block) })
	s.Move(steps)
	return s
}

// Move goes on by some hits, or back, and around the ends.
func (s *Search) Move(by int) {
	if count := len(s.hits); count > 0 {
		s.at, s.moved = (s.at+by+count)%count, true
	}
}

// Place counts the current hit from 1.
func (s *Search) Place() (current, total int) { return s.at + 1, len(s.hits) }

// Block returns that of the current hit, if there is one. The search may be nil.
func (s *Search) Block() (int, bool) {
	if s == nil || len(s.hits) == 0 {
		return 0, false
	}
	return s.hits[s.at].block, true
}

// locate finds the row of the current hit.
func (s *Search) locate(content Blocks, width int) {
	wanted := s.hits[s.at]
	s.moved, s.place, s.Hidden = false, place{block: wanted.block}, true
	if wanted.block >= content.Len() { // a draft that has gone
		return
	}
	s.findRow(content.Block(wanted.block, width), wanted.nth)
	if more, ok := content.(expandable); ok && s.Hidden {
		more.Expand(wanted.block)
		s.findRow(content.Block(wanted.block, width), wanted.nth)
	}
}

func (s *Search) findRow(lines []styled.Line, nth int) {
	for row, line := range lines {
		if count := strings.Count(styled.Lower(line.String()), s.query); count > 0 && nth >= 0 {
			s.place.row, nth = row, nth-count
		}
	}
	s.Hidden = nth >= 0
}

func (s *Search) mark(line styled.Line, at place) styled.Line {
	if at == s.place {
		return line.Mark(s.query, styled.Chosen|styled.Bold)
	}
	return line.Mark(s.query, styled.Warn|styled.Bold|styled.Underline)
}

func source(content Blocks, i int) string {
	if s, ok := content.(sourced); ok {
		return s.Source(i)
	}
	const wide = 1000 // so that few lines wrap
	var written strings.Builder
	for _, line := range content.Block(i, wide) {
		written.WriteString(line.String() + "\n")
	}
	return written.String()
}

// Source returns a block's text.
func (t *Text) Source(i int) string { return t.lines[i] }

// Source returns a block's text.
func (s Stack) Source(i int) string {
	for _, content := range s {
		if i < content.Len() {
			return source(content, i)
		}
		i -= content.Len()
	}
	return ""
}

// Source returns an entry's text, with all of a call's result.
func (c Conversation) Source(i int) string {
	e := c.Entry(i)
	switch {
	case e.Call == nil:
		return e.Text + "\n" + e.Detail
	case e.Call.Result == nil:
		return e.Call.Title() + "\n" + e.Call.Output()
	}
	_, hunks, _ := strings.Cut(e.Call.Result.Diff, "\n@@") // its heading is not shown
	return e.Call.Title() + "\n" + cmp.Or(hunks, e.Call.Result.Output)
}

// Expand shows an entry expanded, whatever the others are.
func (c Conversation) Expand(i int) { c.Layouts.of(c.Entry(i)).toggled = !c.Expanded }
