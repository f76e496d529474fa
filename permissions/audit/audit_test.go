package audit

import (
	"testing"

	"github.com/kamaji/kamaji/events"
)

func TestCellsStayTextInASpreadsheet(t *testing.T) {
	for reason, want := range map[string]string{
		"=1+1": "'=1+1", " @SUM(A1)": " '@SUM(A1)", "-2": "'-2", "a;+1": "a;'+1", "a\n=1": "a\n'=1", "\r=1": `\r=1`,
		"\x1b[2Ja": `\x1b[2Ja`, "ls -l a=b": "ls -l a=b",
	} {
		cells := Decision{Decision: events.Deny, Reason: reason}.Cells()
		if got := cells[len(Columns())-1]; got != want {
			t.Errorf("%q: %q, want %q", reason, got, want)
		}
	}
}
