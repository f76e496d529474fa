package dashboard

import (
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
)

const emptyBoard = `No tasks yet. Press n to start one.

A task works in its own copy of the workspace, and goes on if you close the terminal. Your files change only when you accept its work.`

const boardHelp = `↑ ↓	Choose a task; PgUp and PgDn scroll its conversation
Enter	Open its conversation
n	Start a task in its own copy
a	Answer its questions; Ctrl+Q starts at the oldest of all
v	Review its changes, and accept them
m	Steer it, or give it another turn
x	Stop it
r	Resume it after a stop, a failure or a crash
t	Rename it
d	Discard its work
u	Undo its acceptance
F4	Open its timeline`

// board lists this repository's tasks, over a preview of one.
type board struct {
	*dashboard
	// chosen is a session and not a row, so that no key reaches another task when the order changes.
	chosen  string
	started string // a task to choose once it is listed, unless the user has moved on
	scroll  view.Scroll
	list    area
	window  view.Window
	preview preview
}

func (d *dashboard) showBoard(string) { d.push(&board{dashboard: d}) }

// openTask shows a task's conversation in the main view.
func (d *dashboard) openTask(session client.Summary) {
	d.closeAll()
	d.join(session)
}

// at returns the row of the chosen task, or -1 if there are none.
func (b *board) at() int {
	if _, listed := b.tasks.Task(b.started); listed {
		b.chosen, b.started = b.started, ""
	}
	at := slices.IndexFunc(b.tasks.Tasks, func(task client.Task) bool { return task.ID == b.chosen })
	if at < 0 && len(b.tasks.Tasks) > 0 {
		at, b.chosen = 0, b.tasks.Tasks[0].ID
	}
	return at
}

func (b *board) move(by int) {
	if at := b.at(); at >= 0 {
		b.chosen, b.started = b.tasks.Tasks[max(min(at+by, len(b.tasks.Tasks)-1), 0)].ID, ""
	}
}

func (b *board) bindings() []binding {
	var first, last []binding
	if at := b.at(); at >= 0 {
		first, last = b.taskKeys(b.tasks.Tasks[at])
	}
	return slices.Concat(first, []binding{
		{"n", "new", func() { b.startTask("") }},
		{"Esc q F6 Ctrl+B", "back", func() { b.close(b) }},
		{"? F1", "keys", func() { b.showKeys(title("tasks"), boardHelp) }},
		{"Ctrl+Q F7", "", func() { b.showQuestions("") }},
	}, last, []binding{
		{"↑ k", "", func() { b.move(-1) }},
		{"↓ j", "", func() { b.move(1) }},
		{"Home g", "", func() { b.move(-len(b.tasks.Tasks)) }},
		{"End G", "", func() { b.move(len(b.tasks.Tasks)) }},
		{"PgUp", "", func() { b.preview.scroll.By(-b.list.height) }},
		{"PgDn", "", func() { b.preview.scroll.By(b.list.height) }},
	})
}

// taskKeys are those that apply to a task in its state: the ones that it most needs, and the rest.
func (b *board) taskKeys(task client.Task) (first, rest []binding) {
	offer := func(to *[]binding, applies bool, keys, hint string, run func()) {
		if applies {
			*to = append(*to, binding{keys, hint, run})
		}
	}
	unreviewed := task.Isolation == events.Unreviewed
	cutOff := task.Status == client.Interrupted
	unfinished := cutOff || task.Kind == events.KindChat && (task.State == client.TaskStopped || task.State == client.TaskFailed)
	stop := func(ctx context.Context) error { return b.Client.Stop(ctx, task.ID) }
	offer(&first, task.Questions > 0, "a", "answer", func() { b.openQuestions(task.ID) })
	offer(&first, len(task.Files) > 0 || task.State == client.TaskReady, "v F5", "review", func() { b.openReview(task.Summary) })
	offer(&first, unfinished, "r", "resume", func() { b.resumeTask(task) })
	offer(&first, true, "Enter", "open", func() { b.openTask(task.Summary) })
	offer(&first, task.State == client.TaskWorking, "m", "steer", func() { b.promptForMessage(task, "") })
	offer(&first, task.Live() || cutOff, "x", "stop", func() { b.perform(stop, b.reportTo("Stopped.")) })
	offer(&rest, true, "m", "message", func() { b.promptForMessage(task, "") })
	offer(&rest, unreviewed, "d", "discard", func() { b.discard(task.Summary, func() {}) })
	offer(&rest, task.State == client.TaskAccepted, "u", "undo", func() { b.rewind("undo", b.Client.Undo, task.Summary, 0) })
	offer(&rest, true, "t", "rename", func() { b.rename(task.Summary, "") })
	offer(&rest, true, "F4", "", func() { b.openTimeline(task.Summary, nil) })
	offer(&rest, true, "v F5", "", func() { b.openReview(task.Summary) })
	return first, rest
}

// resumeTask finishes a turn that a crash cut off. After one that ended badly, it starts another.
func (b *board) resumeTask(task client.Task) {
	if task.Status == client.Interrupted {
		b.continueTask(b.Client.ResumeTask(task.Summary), b.reportTo("Resumed."))
	} else {
		b.messageTask(task.Summary, client.GoOnPrompt, b.reportTo("Resumed."))
	}
}

func (b *board) promptForMessage(task client.Task, draft string) {
	effect := "It starts another turn"
	if task.Live() {
		effect = "It is read at the agent's next step"
	}
	b.promptFor("Message: "+task.Title, effect, func(said string) {
		b.messageTask(task.Summary, said, func(err error) {
			if err != nil {
				b.promptForMessage(task, said)
			}
			b.reportTo("Sent.")(err)
		})
	}).pasted(draft)
}

func (b *board) release()       { b.preview.stop() }
func (b *board) wheel(rows int) { b.preview.scroll.By(rows) }

// click chooses a task, and opens the one that is chosen already.
func (b *board) click(x, y int) {
	row := y - b.list.y
	if !b.list.holds(x, y) || row >= len(b.window.Rows) || b.window.Rows[row].Block >= len(b.tasks.Tasks) {
		return
	}
	task := b.tasks.Tasks[b.window.Rows[row].Block]
	if task.ID == b.chosen {
		b.openTask(task.Summary)
	}
	b.chosen = task.ID
}

func (b *board) draw(c canvas) {
	c.clear()
	all, at := b.tasks.Tasks, b.at()
	head, c := c.rows(1)
	summary := styled.Of(styled.Plain, display.BoardSummary(b.tasks.Board))
	if b.tasks.starting > 0 {
		summary = dotted(b.spinner().Add(styled.Faint, "starting"), summary)
	}
	head.rule(0, styled.Of(styled.Accent|styled.Bold, title("tasks")), summary.Cut(c.width-20))
	c = b.drawBanner(c, b.Banner)
	if at < 0 {
		if b.tasks.loaded {
			c.inset(2, 1).scrolled(&b.scroll, view.Prose(emptyBoard, styled.Plain))
		}
		return
	}
	list, c := c.rows(min(len(all), max(c.height/2-1, 1)))
	b.scroll.Reveal(at)
	columns := b.columns(list.width)
	b.list, b.window = list.area, list.scrolled(&b.scroll, view.Rows{
		Count: len(all), Row: func(i, width int) styled.Line { return listRow(b.row(all[i], columns, width-3), i == at, width) },
	})
	head, c = c.rows(1)
	var note styled.Line
	if b.window.Above || b.window.Below {
		note = styled.Of(styled.Faint, display.QuestionPlace(at, len(all)))
	}
	if b.tasks.Older > 0 && !b.window.Below {
		note = dotted(styled.Of(styled.Faint, "Ctrl+R lists "+display.Count(b.tasks.Older, "older task")), note)
	}
	head.inset(1, 0).line(0, styled.Spread(nil, dotted(note, more(b.window)), head.width-2))
	b.preview.draw(b.dashboard, c, all[at])
}

// boardColumns holds the widths of a row's parts.
type boardColumns struct {
	state, title, files, spend int
	wide                       bool
}

func (b *board) columns(width int) boardColumns {
	columns := boardColumns{wide: width >= wideTerminal}
	for _, task := range b.tasks.Tasks {
		columns.state = max(columns.state, len(b.stateLabel(task)))
		columns.title = max(columns.title, styled.Width(task.Title))
		columns.files = max(columns.files, len(display.TaskFiles(task)))
		columns.spend = max(columns.spend, styled.Width(columns.spendOf(task)))
	}
	columns.title = min(columns.title, width*2/5)
	return columns
}

func (b *board) stateLabel(task client.Task) string {
	if a := b.tasks.accepting[task.ID]; a != nil && a.running && task.Questions == 0 {
		return "accepting"
	}
	return display.StateLabel(task.State)
}

func (b *board) row(task client.Task, columns boardColumns, width int) styled.Line {
	style, label := stateStyle(task.State), b.stateLabel(task)
	mark := styled.Of(style, stateMark(task.State)+" ")
	if task.State == client.TaskWorking || label == "accepting" {
		mark = b.spinner()
	}
	flush := func(cell string, width int) styled.Line {
		return styled.Spaces(width+2-styled.Width(cell)).Add(styled.Faint, cell)
	}
	age := strings.TrimPrefix(strings.TrimSuffix(display.Ago(b.now.Sub(task.Updated)), " ago"), "just ")
	right := styled.Join(flush(display.TaskFiles(task), columns.files), flush(columns.spendOf(task), columns.spend), flush(age, 3))
	left := styled.Join(mark, styled.Of(style, label).Pad(columns.state+2))
	name := styled.Of(styled.Plain, task.Title)
	if detail := display.TaskDetail(b.tasks.Board, task); detail != "" && width-left.Width()-right.Width()-columns.title > 20 {
		name = name.Pad(columns.title).Add(styled.Faint, "  "+detail)
	}
	return styled.Join(styled.Join(left, name).Pad(width-right.Width()), right)
}

// spendOf is the cost or, for a model with no price, the tokens. A wide board has both.
func (c boardColumns) spendOf(task client.Task) string {
	switch spend := task.TreeSpend; {
	case spend.Tokens() > 0 && c.wide:
		return formatSpend(spend)
	case spend.Tokens() > 0 && spend.CostUSD == 0:
		return view.Tokens(spend.Tokens()) + " tokens"
	}
	return task.TreeSpend.Cost()
}

func stateStyle(state client.TaskState) styled.Style {
	switch state {
	case client.TaskNeedsYou:
		return styled.Warn | styled.Bold
	case client.TaskReady:
		return styled.Good
	case client.TaskWorking:
		return styled.Info
	case client.TaskFailed:
		return styled.Bad
	case client.TaskInterrupted:
		return styled.Warn
	}
	return styled.Faint
}

func stateMark(state client.TaskState) string {
	switch state {
	case client.TaskNeedsYou:
		return "?"
	case client.TaskReady:
		return "●"
	case client.TaskQueued:
		return "○"
	case client.TaskFailed:
		return "✗"
	case client.TaskInterrupted, client.TaskStopped:
		return "■"
	case client.TaskDiscarded:
		return "⊘"
	}
	return "✓"
}

// showKeys lists a view's keys over it.
func (d *dashboard) showKeys(heading, table string) {
	rows := labelled(strings.Split(strings.ReplaceAll(table, "\n", "\t"), "\t")...)
	d.showTable(heading, rows).narrow = true
}
