// Package patch parses unified diffs, for a front end to show.
package patch

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Diff is a unified diff, parsed into rows that can be laid out one at a time.
type Diff struct {
	Files          int
	Added, Removed int
	Rows           []Row
	Highest        int // the largest line number
}

// Kind is the type of a row.
type Kind byte

// The kinds of row. The first three equal the character that starts such a line.
const (
	Same    Kind = ' '
	Added   Kind = '+'
	Removed Kind = '-'
	File    Kind = 'f' // a heading
	Gap     Kind = '@' // lines are left out here
	Note    Kind = 'n'
)

// Row is one line of a diff.
type Row struct {
	Kind   Kind
	Number int
	Text   string
	other  string // the line that this one replaces or is replaced by, if there is exactly one
}

// Parse parses a unified diff. A line that it does not recognize becomes a [Note].
func Parse(unified string) *Diff {
	d := &Diff{}
	var before, after hunkSide
	var oldName string
	for line := range strings.Lines(unified) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		inHunk := before.left > 0 || after.left > 0
		switch {
		case inHunk && strings.HasPrefix(line, "-"):
			d.Removed++
			d.add(Removed, before.next(), line[1:])
		case inHunk && strings.HasPrefix(line, "+"):
			d.Added++
			d.add(Added, after.next(), line[1:])
		case inHunk && (line == "" || line[0] == ' '):
			before.next()
			d.add(Same, after.next(), strings.TrimPrefix(line, " "))
		case strings.HasPrefix(line, "@@ -"):
			fields := append(strings.Fields(line), "")
			before, after = parseSide(fields[1]), parseSide(fields[2])
			if len(d.Rows) > 0 && d.Rows[len(d.Rows)-1].Kind != File {
				d.add(Gap, 0, "")
			}
		case strings.HasPrefix(line, "--- "):
			oldName = line[4:]
		case strings.HasPrefix(line, "+++ "):
			d.Files++
			d.add(File, 0, fileHeading(oldName, line[4:]))
		case !strings.HasPrefix(line, "diff --git ") && !strings.HasPrefix(line, "index "):
			d.add(Note, 0, line)
		}
	}
	d.pair()
	return d
}

func (d *Diff) add(kind Kind, number int, content string) {
	d.Rows = append(d.Rows, Row{Kind: kind, Number: number, Text: content})
	d.Highest = max(d.Highest, number)
}

// hunkSide counts through the old or the new lines of a hunk.
type hunkSide struct{ number, left int }

func parseSide(field string) hunkSide {
	start, count, _ := strings.Cut(strings.TrimLeft(field, "+-"), ",")
	number, _ := strconv.Atoi(start)
	left, _ := strconv.Atoi(cmp.Or(count, "1"))
	return hunkSide{number, left}
}

func (s *hunkSide) next() int {
	s.number++
	s.left--
	return s.number - 1
}

func fileHeading(before, after string) string {
	const none = "/dev/null"
	switch {
	case before == none:
		return strings.TrimPrefix(after, "b/") + " (new)"
	case after == none:
		return strings.TrimPrefix(before, "a/") + " (deleted)"
	}
	return strings.TrimPrefix(after, "b/")
}

// pair matches each run of removed lines with an equally long run of added ones.
func (d *Diff) pair() {
	run := func(from int, kind Kind) (to int) {
		for to = from; to < len(d.Rows) && d.Rows[to].Kind == kind; to++ {
		}
		return to
	}
	for start := 0; start < len(d.Rows); {
		middle := run(start, Removed)
		end := run(middle, Added)
		for i := 0; middle-start == end-middle && i < middle-start; i++ {
			removed, added := &d.Rows[start+i], &d.Rows[middle+i]
			removed.other, added.other = added.Text, removed.Text
		}
		start = max(end, start+1)
	}
}

// Untitled returns the diff without its heading, if it is of one file.
func (d *Diff) Untitled() *Diff {
	short := *d
	if d.Files == 1 {
		short.Rows = slices.DeleteFunc(slices.Clone(d.Rows), func(row Row) bool { return row.Kind == File })
	}
	return &short
}

// Tight returns the diff with at most one unchanged line on each side of a change.
func (d *Diff) Tight() *Diff {
	changed := func(i int) bool {
		return i >= 0 && i < len(d.Rows) && (d.Rows[i].Kind == Added || d.Rows[i].Kind == Removed)
	}
	tight, skipped := *d, false
	tight.Rows = nil
	for i, row := range d.Rows {
		if row.Kind == Gap || row.Kind == Same && !changed(i-1) && !changed(i+1) {
			skipped = true
			continue
		}
		if n := len(tight.Rows); skipped && n > 0 && row.Kind != File && tight.Rows[n-1].Kind != File {
			tight.Rows = append(tight.Rows, Row{Kind: Gap})
		}
		tight.Rows = append(tight.Rows, row)
		skipped = false
	}
	return &tight
}

// Parts splits a row's text around the part that differs from its counterpart. That
// part is empty if the two have little in common.
func (r Row) Parts() (before, differing, after string) {
	line, other, from := r.Text, r.other, 0
	for from < min(len(line), len(other)) && line[from] == other[from] {
		from++
	}
	to := len(line)
	for end := len(other); to > from && end > from && line[to-1] == other[end-1]; end-- {
		to--
	}
	for from > 0 && from < len(line) && !utf8.RuneStart(line[from]) {
		from--
	}
	for to < len(line) && !utf8.RuneStart(line[to]) {
		to++
	}
	if 3*(to-from) > 2*len(strings.TrimSpace(line)) {
		return "", "", line
	}
	return line[:from], line[from:to], line[to:]
}
