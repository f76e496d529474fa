package merge

import (
	"fmt"
	"strings"
)

const contextLines = 3

// Hunk is one part of a unified diff.
type Hunk struct {
	Patch string // from its "@@" line on

	from, to pair // the lines that it covers, counted from 0
}

// Hunks splits the difference between two texts as a unified diff does.
func Hunks(before, after string) (all []Hunk) {
	old := Lines(before)
	shift := 0 // lines added so far, less those removed
	for changes := hunks(old, Lines(after)); len(changes) > 0; {
		var body strings.Builder
		at := max(changes[0].start-contextLines, 0)
		from := pair{at, at + shift}
		for ; len(changes) > 0 && changes[0].start <= at+2*contextLines; changes = changes[1:] {
			change := changes[0]
			writeLines(&body, ' ', old[at:change.start])
			writeLines(&body, '-', old[change.start:change.end])
			writeLines(&body, '+', change.lines)
			at = change.end
			shift += len(change.lines) - (change.end - change.start)
		}
		end := min(at+contextLines, len(old))
		writeLines(&body, ' ', old[at:end])
		header := fmt.Sprintf("@@ -%s +%s @@\n", span(from.before, end), span(from.after, end+shift))
		all = append(all, Hunk{Patch: header + body.String(), from: from, to: pair{end, end + shift}})
	}
	return all
}

func writeLines(out *strings.Builder, mark byte, lines []string) {
	for _, line := range lines {
		out.WriteByte(mark)
		out.WriteString(line)
		if unended(line) {
			out.WriteString("\n\\ No newline at end of file\n")
		}
	}
}

// span numbers an empty range by the line before it, as diff does.
func span(from, to int) string { return fmt.Sprintf("%d,%d", min(from+1, to), to-from) }

// Revert returns after without some of its hunks, which must be in order. They may come from other texts with the same
// numbers of lines.
func Revert(before, after string, dropped []Hunk) string {
	old, now := Lines(before), Lines(after)
	var kept []string
	at := 0
	for _, h := range dropped {
		kept = append(kept, now[at:h.from.after]...)
		kept = append(kept, old[h.from.before:h.to.before]...)
		at = h.to.after
	}
	return strings.Join(append(kept, now[at:]...), "")
}
