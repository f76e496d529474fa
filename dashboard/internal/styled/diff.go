package styled

import (
	"fmt"
	"strconv"

	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/internal/text"
)

// Diff is a unified diff whose rows can be laid out one at a time.
type Diff struct{ *patch.Diff }

// ParseDiff reads a unified diff.
func ParseDiff(unified string) Diff { return Diff{patch.Parse(unified)} }

// Untitled returns the diff without its heading, if it is of one file.
func (d Diff) Untitled() Diff { return Diff{d.Diff.Untitled()} }

// Tight returns the diff with at most one unchanged line on each side of a change.
func (d Diff) Tight() Diff { return Diff{d.Diff.Tight()} }

// Stat formats the counts of added and removed lines.
func (d Diff) Stat() Line { return Stat(d.Added, d.Removed) }

// Len is the number of rows.
func (d Diff) Len() int { return len(d.Rows) }

// Block lays out one row. Characters that a terminal would hide are escaped,
// because a person may be approving them.
func (d Diff) Block(i, width int) []Line {
	row := d.Rows[i]
	digits := len(strconv.Itoa(d.Highest))
	tone := Plain
	switch row.Kind {
	case patch.Added:
		tone = Good
	case patch.Removed:
		tone = Bad
	case patch.File:
		heading := Wrap(Of(Bold, text.Visible(row.Text)), width)
		if i > 0 {
			return append([]Line{nil}, heading...)
		}
		return heading
	case patch.Gap:
		return []Line{Of(Faint, fmt.Sprintf("%*s", digits, "⋮"))}
	case patch.Note:
		return Wrap(Of(Faint, text.Visible(row.Text)), width)
	}
	margin := Of(Faint, fmt.Sprintf("%*d ", digits, row.Number)).Add(tone, string(row.Kind)+" ")
	before, differing, after := row.Parts()
	body := Of(tone, text.Visible(before)).Add(tone|Bold|Underline, text.Visible(differing)).Add(tone, text.Visible(after))
	return Hang(margin, Spaces(margin.Width()), Fold(body, width-margin.Width()))
}
