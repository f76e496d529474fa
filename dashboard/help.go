package dashboard

import (
	"strings"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

const helpColumn = 20

// composerHelp holds the keys that are no action's.
const composerHelp = `Enter	Send; during a turn, steer it at its next step
Esc	Interrupt the turn; close a view
Ctrl+J	New line (also Alt+Enter and Shift+Enter)
↑ ↓	Earlier and later messages
Tab	Complete a /command, an @agent or a path
@name	Switch to that agent; @ also finds files
Ctrl+W Ctrl+U Ctrl+K	Delete a word, the line, or to its end
Ctrl+_	Undo typing
PgUp PgDn	Scroll, as the wheel does; a click expands a call`

const guide = `The sidebar	The model and its spend, the plan, the team, the changed files, and the tracker's figures, live
The tracker	Counts thoughts, questions and mistakes, measures each agent's traits, and keeps a lesson when a failed command is fixed
Agents	Kamaji builds, Hayao leads, Chihiro explores, Moe reviews, Wayne tests, Timbl reasons, and Writer documents
Tools	Files, search, the shell, git, the web, containers and your MCP servers. The profile decides which calls ask first`

func (d *dashboard) showHelp(string) {
	var content view.Stack
	part := func(heading string, rows [][]styled.Line) {
		first := len(content) == 0
		content = append(content, view.Layout(func(width int) []styled.Line {
			lines := append([]styled.Line{nil, styled.Of(styled.Accent|styled.Bold, heading)}, styled.Table(rows, width, false)...)
			if first {
				return lines[1:]
			}
			return lines
		}))
	}
	part("Writing", helpRows(composerHelp))
	for _, c := range categories() {
		var rows [][]styled.Line
		for _, a := range c.actions {
			rows = append(rows, []styled.Line{
				styled.Of(styled.Plain, "/"+a.id+" ").Add(styled.Info, a.keys).Pad(helpColumn), styled.Of(styled.Plain, a.about),
			})
		}
		part(c.name, rows)
	}
	part("What is here", helpRows(guide))
	d.showPage(title("help"), content, "")
}

func helpRows(table string) (rows [][]styled.Line) {
	for line := range strings.SplitSeq(table, "\n") {
		name, meaning, _ := strings.Cut(line, "\t")
		rows = append(rows, []styled.Line{styled.Of(styled.Info, name).Pad(helpColumn), styled.Of(styled.Plain, meaning)})
	}
	return rows
}
