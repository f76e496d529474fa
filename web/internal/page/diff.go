package page

import (
	"strconv"

	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/internal/text"
)

// How much of one diff or one output the live page shows. What a person is asked
// to approve is never cut.
const (
	diffRows    = 500
	outputBytes = 32 << 10
)

type diff struct {
	Added, Removed int
	Rows           []diffRow
	More           int
}

type diffRow struct {
	Class, Number            string
	Before, Differing, After string
}

// diffOf returns nil for a diff with no rows.
func diffOf(parsed *patch.Diff, whole bool) *diff {
	if len(parsed.Rows) == 0 {
		return nil
	}
	d, rows := &diff{Added: parsed.Added, Removed: parsed.Removed}, parsed.Rows
	if !whole && len(rows) > diffRows {
		rows, d.More = rows[:diffRows], len(rows)-diffRows
	}
	for _, row := range rows {
		d.Rows = append(d.Rows, rowOf(row))
	}
	return d
}

var rowClasses = [...]string{
	patch.Same: "same", patch.Added: "added", patch.Removed: "removed", patch.File: "file", patch.Gap: "gap", patch.Note: "remark",
}

func rowOf(row patch.Row) diffRow {
	before, differing, after := row.Parts()
	shown := diffRow{
		Class: rowClasses[row.Kind], Before: text.Visible(before), Differing: text.Visible(differing), After: text.Visible(after),
	}
	if row.Number > 0 {
		shown.Number = strconv.Itoa(row.Number)
	}
	return shown
}

func (r *Renderer) output(content string) string {
	if r.whole {
		return content
	}
	return text.Clip(content, outputBytes)
}

func orElse(parts []Part, remark string) []Part {
	if len(parts) == 0 {
		return one("empty", empty(remark))
	}
	return parts
}
