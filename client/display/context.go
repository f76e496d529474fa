package display

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/client"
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

// Section is a sentence, and the rows of a table that follows it.
type Section struct {
	Heading string
	Rows    [][]string
}

// ContextReport puts a window's contents into words. It lists the outputs of the latest compaction, or of all.
func ContextReport(c client.Context, all bool) []Section {
	if c.Model == "" {
		return []Section{{Heading: "No model has worked in this session yet."}}
	}
	report := []Section{contextParts(c)}
	if len(c.Largest) > 0 {
		report = append(report, Section{"The largest outputs:", outputRows(c.Largest)})
	}
	listed := false
	for i, compaction := range slices.Backward(c.Compactions) {
		section := Section{Heading: compactionHeading(compaction)}
		if all || i == len(c.Compactions)-1 {
			section.Rows = outputRows(compaction.Outputs)
		}
		listed = listed || len(section.Rows) > 0
		report = append(report, section)
	}
	if listed {
		report = append(report, Section{Heading: "The ledger keeps every output: `kamaji tool read_output ID` prints one."})
	}
	return report
}

func contextParts(c client.Context) Section {
	section := Section{Heading: fmt.Sprintf("About %s of %s tokens (%s) in the window of %s. Compaction is due at %s.",
		Number(c.Tokens), Number(c.Window), Percent(c.Tokens, c.Window), text.Clean(c.Model), Number(c.CompactsAt))}
	for _, part := range []struct {
		name   string
		tokens int
	}{
		{"System prompt", c.System}, {"Tool list", c.Tools}, {"Summary", c.Summary}, {"Your messages", c.Prompts},
		{"Kamaji's notices", c.Notices}, {"Replies and calls", c.Replies}, {"Reasoning", c.Reasoning}, {"Tool outputs", c.Outputs},
	} {
		if part.tokens > 0 {
			section.Rows = append(section.Rows, []string{part.name, Number(part.tokens), Percent(part.tokens, c.Tokens)})
		}
	}
	return section
}

func compactionHeading(c client.Compaction) string {
	did := "dropped " + Count(len(c.Outputs), "old output")
	if c.IsSummary() {
		did = "summarised " + Count(c.Messages, "message")
	}
	return fmt.Sprintf("Event %d, %s: %s, and freed about %s tokens.", c.Seq, c.Time.Local().Format("2 Jan 15:04"), did, Number(c.Freed))
}

func outputRows(outputs []client.ContextOutput) (rows [][]string) {
	for _, output := range outputs {
		rows = append(rows, []string{output.ID, Number(output.Tokens), text.OneLine(output.Title, lineLength)})
	}
	return rows
}

// Number formats a count with commas between the thousands.
func Number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", Number(n/1000), n%1000)
}

// Percent formats a part of a whole.
func Percent(part, whole int) string {
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(max(whole, 1)))
}
