package view

import (
	"math"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
)

// Scroll is a place in some blocks. It is held as a block and a row of it, so
// that nothing above the window has to be measured.
type Scroll struct {
	// Sticky makes the window follow the end once it has reached it.
	Sticky bool
	Search *Search // may be nil

	top      place
	detached bool // a sticky window has been moved off the end
	moved    int  // rows that the next window is to move by
	reveal   bool // the next window is to show the block wanted
	wanted   int
}

type place struct{ block, row int }

func (p place) before(other place) bool {
	return p.block < other.block || p.block == other.block && p.row < other.row
}

// Row is a line of a window, and the block that it is from.
type Row struct {
	Line  styled.Line
	Block int
}

// Window is what is in view.
type Window struct {
	Rows         []Row
	Above, Below bool // there is more
}

// By moves the window down a number of rows, or up.
func (s *Scroll) By(rows int) { s.moved += rows }

// Home moves the window to the start.
func (s *Scroll) Home() { s.To(0) }

// End moves the window to the end.
func (s *Scroll) End() { s.To(math.MaxInt) }

// To moves the window to the start of a block.
func (s *Scroll) To(block int) {
	*s = Scroll{Sticky: s.Sticky, Search: s.Search, detached: true, top: place{block: block}}
}

// Top is the first block of the last window.
func (s *Scroll) Top() int { return s.top.block }

// Reveal moves the window as little as it must to show a block.
func (s *Scroll) Reveal(block int) { s.reveal, s.wanted = true, block }

// Window lays out what is in view.
func (s *Scroll) Window(content Blocks, width, height int) Window {
	if content.Len() == 0 || height <= 0 {
		return Window{}
	}
	page := page{content: content, width: width, laid: map[int][]styled.Line{}, search: s.Search}
	if s.Search != nil && s.Search.moved {
		s.Search.locate(content, width)
		if s.Search.place.block < content.Len() {
			s.top, s.detached = page.move(s.Search.place, -height/3), true
		}
	}
	end := page.move(page.after(content.Len()-1), -height)
	if s.Sticky && !s.detached || end.before(s.top) {
		s.top = end
	}
	s.top = page.move(s.top, s.moved)
	if s.reveal && s.wanted < content.Len() {
		if lowest := page.move(page.after(s.wanted), -height); s.top.before(lowest) {
			s.top = lowest
		}
		if highest := (place{block: s.wanted}); highest.before(s.top) {
			s.top = highest
		}
	}
	s.detached = s.top.before(end)
	if !s.detached {
		s.top = end
	}
	s.moved, s.reveal = 0, false
	return Window{Rows: page.rows(s.top, height), Above: s.top != place{}, Below: s.detached}
}

// page lays out each block at most once for a window.
type page struct {
	content Blocks
	width   int
	laid    map[int][]styled.Line
	search  *Search
}

func (p page) block(i int) []styled.Line {
	lines, known := p.laid[i]
	if !known {
		lines = p.content.Block(i, p.width)
		p.laid[i] = lines
	}
	return lines
}

func (p page) after(block int) place { return place{block, len(p.block(block))} }

func (p page) move(at place, rows int) place {
	for at.row += rows; at.row < 0 && at.block > 0; {
		at.block--
		at.row += len(p.block(at.block))
	}
	for at.block < p.content.Len()-1 && at.row >= len(p.block(at.block)) {
		at.row -= len(p.block(at.block))
		at.block++
	}
	return place{at.block, max(at.row, 0)}
}

func (p page) rows(at place, height int) (rows []Row) {
	for ; at.block < p.content.Len() && len(rows) < height; at = (place{block: at.block + 1}) {
		lines := p.block(at.block)
		for i, line := range lines[min(at.row, len(lines)):min(at.row+height-len(rows), len(lines))] {
			if p.search != nil {
				line = p.search.mark(line, place{at.block, at.row + i})
			}
			rows = append(rows, Row{line, at.block})
		}
	}
	return rows
}
