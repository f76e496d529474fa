package page

import (
	"strconv"

	"github.com/kamaji/kamaji/client"

	g "maragu.dev/gomponents"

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
	classes := map[patch.Kind]string{
		patch.Same: "same", patch.Added: "added", patch.Removed: "removed", patch.File: "file", patch.Gap: "gap", patch.Note: "remark",
	}
	for _, row := range rows {
		before, differing, after := row.Parts()
		shown := diffRow{
			Class: classes[row.Kind], Before: text.Visible(before), Differing: text.Visible(differing), After: text.Visible(after),
		}
		if row.Number > 0 {
			shown.Number = strconv.Itoa(row.Number)
		}
		d.Rows = append(d.Rows, shown)
	}
	return d
}

func (r *Renderer) output(content string) string {
	if r.whole {
		return content
	}
	return text.Clip(content, outputBytes)
}

func (r *Renderer) changes(at Place, changes client.Diff) []Part {
	var files []client.FileDiff
	for _, file := range changes.Files {
		if file.Patch != "" { // a folder has none
			files = append(files, file)
		}
	}
	parts := r.paged(at, len(files), func(i int) Part {
		file := files[i]
		key := "change " + file.Path + file.Before.Hash + file.After.Hash + strconv.Itoa(int(file.After.Mode))
		return r.keep(key, func() g.Node { return changedFile(file, diffOf(patch.Parse(file.Patch).Untitled(), r.whole)) })
	})
	if len(changes.LeftOut) > 0 {
		return append(parts, part("left out", leftOut(changes.LeftOut)))
	}
	return orElse(parts, "This session has no changes, or all were undone.")
}

func orElse(parts []Part, remark string) []Part {
	if len(parts) == 0 {
		return one("empty", empty(remark))
	}
	return parts
}
