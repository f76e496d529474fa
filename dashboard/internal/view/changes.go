package view

import (
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/client/syntax"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// Changes lays out a review: a block for each file's heading, each hunk's heading and each line.
// Only the lines in view are highlighted.
type Changes struct {
	// Review must hold the changes that these were made from. It supplies the marks and comments.
	Review *display.Review

	parts  []part
	starts []int // the block of each file's heading
	length int
}

// part is a file's heading, or a hunk.
type part struct {
	start, file, hunk int
	rows              []patch.Row
	digits            int // of the file's highest line number
	language          string
}

// Place is what a block shows.
type Place struct {
	File, Hunk int // Hunk is [display.WholeFile] at a file's heading
	Path       string
	Row        patch.Row // zero at a heading
}

func (p Place) String() string {
	if p.Row.Number == 0 {
		return Path(p.Path)
	}
	return fmt.Sprintf("%s:%d", Path(p.Path), p.Row.Number)
}

// NewChanges parses a review's hunks.
func NewChanges(review client.Review) (c Changes) {
	for i, file := range review.Files {
		first, highest, language := len(c.parts), 0, syntax.Language(file.Path)
		c.starts, c.parts = append(c.starts, c.length), append(c.parts, part{start: c.length, file: i, hunk: display.WholeFile})
		c.length++
		for j, hunk := range file.Hunks {
			diff := patch.Parse(hunk.Patch)
			c.parts = append(c.parts, part{start: c.length, file: i, hunk: j, rows: diff.Rows, language: language})
			c.length, highest = c.length+len(diff.Rows)+1, max(highest, diff.Highest)
		}
		for j := first; j < len(c.parts); j++ {
			c.parts[j].digits = len(strconv.Itoa(highest))
		}
	}
	return c
}

// Len implements [Blocks].
func (c Changes) Len() int { return c.length }

// Start returns the block of a file's heading.
func (c Changes) Start(file int) int {
	if file >= len(c.starts) {
		return 0
	}
	return c.starts[file]
}

func (c Changes) partAt(block int) int {
	return sort.Search(len(c.parts), func(i int) bool { return c.parts[i].start > block }) - 1
}

// NextHunk returns the heading of the next hunk or file below a block or, if by is -1, above it.
func (c Changes) NextHunk(block, by int) int {
	at := c.partAt(block)
	if by < 0 && c.parts[at].start < block {
		return c.parts[at].start
	}
	if at+by < 0 || at+by >= len(c.parts) {
		return block
	}
	return c.parts[at+by].start
}

// At returns false for a block that is not there.
func (c Changes) At(block int) (Place, bool) {
	if block >= c.length {
		return Place{}, false
	}
	p := c.parts[c.partAt(block)]
	place := Place{File: p.file, Hunk: p.hunk, Path: c.Review.Files[p.file].Path}
	if block > p.start && p.rows[block-p.start-1].Kind != patch.Note {
		place.Row = p.rows[block-p.start-1]
	}
	return place, true
}

// Block implements [Blocks].
func (c Changes) Block(i, width int) (lines []styled.Line) {
	p := c.parts[c.partAt(i)]
	file := c.Review.Files[p.file]
	switch {
	case p.hunk == display.WholeFile:
		lines = append(c.heading(p.file, width), comment(c.Review.Comment(file.Path, patch.Row{}), 4, width)...)
	case i == p.start:
		label := styled.Join(box(c.Review.Dropped(p.file, p.hunk), false),
			styled.Of(styled.Faint, fmt.Sprintf("hunk %d of %d ", p.hunk+1, len(file.Hunks))))
		lines = []styled.Line{styled.Join(label, styled.Meter(0, width-label.Width(), styled.Faint))}
	default:
		row := p.rows[i-p.start-1]
		lines = styled.CodeRow(row, p.language, p.digits, width, c.Review.Dropped(p.file, p.hunk))
		lines = append(lines, comment(c.Review.Comment(file.Path, row), p.digits+3, width)...)
	}
	if i == c.length-1 {
		for _, left := range c.Review.LeftOut {
			lines = append(lines, styled.Wrap(NotRecorded(left), width)...)
		}
	}
	return lines
}

// Source returns a block's text, for a search.
func (c Changes) Source(i int) string {
	place, _ := c.At(i)
	if place.Hunk == display.WholeFile {
		return place.Path
	}
	return place.Row.Text
}

func (c Changes) heading(i, width int) (lines []styled.Line) {
	if i > 0 {
		lines = append(lines, nil)
	}
	file := c.Review.Files[i]
	heading := styled.Of(styled.Bold|styled.Accent, Path(file.Path)+"  ")
	if len(file.Hunks) > 0 {
		heading = styled.Join(heading, styled.Stat(file.Added, file.Removed), styled.Spaces(2))
	}
	heading = styled.Join(heading.Add(styled.Faint, client.Verb(file.FileChange)), Inferred(file.FileChange))
	lines = append(lines, styled.Labelled(c.fileBox(i), heading, width)...)
	if file.Note != "" {
		lines = append(lines, styled.Labelled(styled.Spaces(4), styled.Of(styled.Faint, file.Note), width)...)
	}
	return lines
}

// FileRow is a file in a list, with the end of its path.
func (c Changes) FileRow(i, width int) styled.Line {
	file := c.Review.Files[i]
	var stat styled.Line
	if slices.ContainsFunc(c.Review.Comments, func(comment client.Comment) bool { return comment.Path == file.Path }) {
		stat = styled.Of(styled.Info, "» ")
	}
	if len(file.Hunks) > 0 {
		stat = styled.Join(stat, styled.Stat(file.Added, file.Removed))
	}
	path := Path(file.Path)
	if room := max(width-stat.Width()-5, 2); styled.Width(path) > room {
		path = "…" + text.Tail(path, room-1)
	}
	return styled.Spread(c.fileBox(i).Add(styled.Plain, path), stat, width)
}

func (c Changes) fileBox(i int) styled.Line {
	return box(c.Review.Dropped(i, display.WholeFile), c.Review.Partly(i))
}

func box(dropped, partly bool) styled.Line {
	switch {
	case dropped:
		return styled.Of(styled.Warn, "[ ] ")
	case partly:
		return styled.Of(styled.Warn, "[~] ")
	}
	return styled.Of(styled.Good, "[x] ")
}

func comment(said string, indent, width int) []styled.Line {
	if said == "" {
		return nil
	}
	return styled.Labelled(styled.Spaces(indent).Add(styled.Info|styled.Bold, "» "), styled.Of(styled.Info, said), width)
}

// Inferred marks a change that may have been the user's own.
func Inferred(change events.FileChange) styled.Line {
	if change.Inferred {
		return styled.Of(styled.Warn, "  changed while a command ran")
	}
	return nil
}

// NotRecorded names a path whose changes are in no diff.
func NotRecorded(left events.LeftOut) styled.Line {
	return styled.Of(styled.Warn, "Not recorded: "+Path(left.Path)).Add(styled.Faint, " ("+left.Reason+")")
}

// Path spells a file's name on one line, so that it cannot pass for rows of a diff or a list.
func Path(path string) string { return strings.ReplaceAll(text.Visible(path), "\n", `\n`) }
