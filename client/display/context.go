package display

import (
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

func compactionNote(data events.ContextCompacted) (note, detail string) {
	if data.IsSummary() {
		return "compacted the conversation; the ledger keeps all of it", data.Text
	}
	var list strings.Builder
	for _, output := range data.Dropped {
		fmt.Fprintf(&list, "%s  %s\n", output.ID, text.OneLine(output.Title, lineLength))
	}
	return "dropped " + Count(len(data.Dropped), "old output") + " from the context; the agent can fetch them again", list.String()
}
