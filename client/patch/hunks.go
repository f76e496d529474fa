package patch

import "strings"

// Hunk is some adjacent lines of a file, before and after a change.
type Hunk struct {
	Path     string
	Old, New string
	Line     int  // the first that changed
	Creates  bool // the file is new
}

// Hunks returns the diff's hunks, and the lines that belong to none, such as a note that it is cut short.
func (d *Diff) Hunks() (hunks []Hunk, notes []string) {
	var hunk Hunk
	var before, after strings.Builder
	var last Kind
	end := func() {
		if hunk.Path != "" {
			hunk.Old, hunk.New, hunk.Line = before.String(), after.String(), max(hunk.Line, 1)
			hunks = append(hunks, hunk)
		}
		hunk = Hunk{Path: hunk.Path}
		before.Reset()
		after.Reset()
	}
	for i, row := range d.Rows {
		line := row.Text + "\n"
		if i+1 < len(d.Rows) && d.Rows[i+1].lacksNewline() {
			line = row.Text
		}
		switch row.Kind {
		case File:
			end()
			hunk.Path, hunk.Creates = strings.CutSuffix(strings.TrimSuffix(row.Text, " (deleted)"), " (new)")
		case Gap:
			end()
		case Note:
			if !row.lacksNewline() && row.Text != "" {
				notes = append(notes, row.Text)
			}
		case Same:
			before.WriteString(line)
			after.WriteString(line)
		case Removed:
			before.WriteString(line)
		case Added:
			after.WriteString(line)
		}
		if hunk.Line == 0 && (row.Kind == Added || row.Kind == Removed) {
			hunk.Line = row.Number
			if last == Same { // a removed line has its old number
				hunk.Line = d.Rows[i-1].Number + 1
			}
		}
		last = row.Kind
	}
	end()
	return hunks, notes
}

func (r Row) lacksNewline() bool { return r.Kind == Note && strings.HasPrefix(r.Text, `\ `) }
