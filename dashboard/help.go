package dashboard

import (
	"strings"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

const helpColumn = 20

// composerHelp holds the keys that are no action's.
const composerHelp = `Enter	Send; during a turn, steer it at its next step
Alt+Q	Send when the turn has ended
Esc	Interrupt, and take back what the agent has not read; close a view
Esc Esc	Go back to an earlier prompt
Ctrl+J	New line (also Alt+Enter and Shift+Enter)
↑ ↓	Earlier and later messages
Tab	Complete a /command, an @agent or a path
@name	At the start of a message, switch to that agent
@path	Attach a file or folder; @"a name":10-20 for some lines
!command	Run it yourself; the agent sees the output
Ctrl+W Ctrl+U Ctrl+K	Delete a word, the line, or to its end
Ctrl+_	Undo typing
PgUp PgDn	Scroll, as the wheel does; a click expands a call`

const guide = `The sidebar	The model and its spend, the plan, the team, the changed files, and the tracker's figures, live
The tracker	Counts thoughts, questions and mistakes, measures each agent's traits, and keeps a lesson when a failed command is fixed
Agents	Kamaji builds, Hayao leads, Chihiro explores, Moe reviews, Wayne tests, Timbl reasons, and Writer documents
Tools	Files, search, the shell, git, the web, containers and your MCP servers. The profile decides which calls ask first`

const tips = `@	Type it to complete an agent's name or a file's path
Ctrl+P	The palette finds any command by a few letters
Ctrl+S	Watch the tracker's figures change in the sidebar. It hides itself below 100 columns
/plan	For a large change, approve a plan before anything is edited
Ctrl+O	While an agent asks, put its dialog aside and read what led to it
/init	An AGENTS.md saves each conversation from finding out how to build and test`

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
			about := styled.Of(styled.Plain, a.about)
			if others := a.names()[1:]; len(others) > 0 {
				about = about.Add(styled.Faint, " (also /"+strings.Join(others, ", /")+")")
			}
			rows = append(rows, []styled.Line{
				styled.Of(styled.Plain, "/"+a.id+" ").Add(styled.Info, a.keys).Pad(helpColumn), about,
			})
		}
		part(c.name, rows)
	}
	part("What is here", helpRows(guide))
	part("💡 Tips", helpRows(tips))
	d.showPage(title("help"), content, "")
}

func helpRows(table string) (rows [][]styled.Line) {
	for line := range strings.SplitSeq(table, "\n") {
		name, meaning, _ := strings.Cut(line, "\t")
		rows = append(rows, []styled.Line{styled.Of(styled.Info, name).Pad(helpColumn), styled.Of(styled.Plain, meaning)})
	}
	return rows
}
