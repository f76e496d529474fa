package audit

import (
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kamaji/kamaji/internal/text"
)

// Columns names the cells of [Decision.Cells].
func Columns() []string {
	return []string{"time", "session", "seq", "workspace", "agent", "for", "tool", "effects", "decision", "by", "rule", "scope", "sandbox", "reason"}
}

// Cells returns a row of a CSV file.
func (d Decision) Cells() []string {
	cells := []string{
		d.Time.UTC().Format(time.RFC3339), d.Session, strconv.FormatUint(d.Seq, 10), d.Workspace, d.Agent, strings.Join(d.For, " "),
		d.Tool, d.What(), string(d.Decision), string(d.By), d.Rule, strings.Join(d.Scope, " "), strconv.FormatBool(d.Sandbox), d.Reason,
	}
	for i, cell := range cells {
		cells[i] = inert(text.Visible(cell))
	}
	return cells
}

// inert puts a quote before whatever a spreadsheet could take for a formula. One
// that splits at semicolons starts a cell after each of them, and at each line.
func inert(cell string) string {
	var out strings.Builder
	starts := true
	for _, c := range cell {
		if starts && strings.ContainsRune("=+-@＝＋－＠", c) {
			out.WriteByte('\'')
		}
		out.WriteRune(c)
		starts = c == ';' || c == '\n' || c == '\t' || starts && (unicode.IsSpace(c) || c == '"')
	}
	return out.String()
}
