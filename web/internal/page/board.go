package page

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
)

// groupOf is the heading that a task is listed under.
func groupOf(task client.Task) string {
	switch task.State {
	case client.TaskDone, client.TaskStopped, client.TaskAccepted, client.TaskDiscarded:
		return finished
	}
	return display.StateLabel(task.State)
}

const finished = "finished"

func (r *Renderer) board(state State) []Part {
	var tasks, over []client.Task // the board has the failed ones among the finished
	for _, task := range state.Board.Tasks {
		if groupOf(task) == finished {
			over = append(over, task)
		} else {
			tasks = append(tasks, task)
		}
	}
	tasks = append(tasks, over...)
	if len(tasks) == 0 {
		return one("no tasks", h.Div(h.Class("welcome"), h.H2(g.Text("No tasks yet")),
			h.P(g.Text("Describe one below. It works in a private copy of "), h.Code(clean(state.Workspace)),
				g.Text(", goes on if you close this page, and changes your files only when you accept it."))))
	}
	// A heading is a part of its own, so that a row keeps its focus when the one above it goes.
	var rows []func() Part
	for i, task := range tasks {
		if group := groupOf(task); i == 0 || groupOf(tasks[i-1]) != group {
			rows = append(rows, func() Part { return part("group "+group, h.H2(h.Class("group"), g.Text(group))) })
		}
		rows = append(rows, func() Part { return part("task "+task.ID, state.task(task)) })
	}
	parts := r.paged(state.Place, len(rows), func(i int) Part { return rows[i]() })
	if older := state.Board.Older; older > 0 {
		parts = append(parts, part("older", pager(Place{View: Sessions}.Link(), g.Textf("%d older, among all sessions", older))))
	}
	return parts
}

func (s State) task(task client.Task) g.Node {
	at, changes := Place{Session: task.ID}, Place{Session: task.ID, View: Changes}
	facts := []string{task.TreeSpend.Cost(), display.Ago(s.Now.Sub(task.Updated))}
	if spend := task.TreeSpend; spend.Unpriced && spend.CostUSD == 0 {
		facts[0] = display.Count(spend.Tokens(), "token")
	}
	if !task.Isolated {
		facts = append(facts, "in your files")
	}
	if task.Workspace != s.Workspace {
		facts = append(facts, filepath.Base(task.Workspace))
	}
	detail, titleID := display.TaskDetail(s.Board, task), "title-"+task.ID
	return h.Article(also("card", task.State == client.TaskNeedsYou, "asking"), h.Aria("labelledby", titleID),
		h.Div(
			h.H3(h.A(h.Class("cut"), h.ID(titleID), h.Href(at.Link()), g.Text(titleOf(task.Summary))),
				g.If(groupOf(task) == finished, statePill(task.State))),
			g.If(detail != "", h.P(also("detail", task.State == client.TaskFailed || task.Refused != nil, "failed"), g.Text(detail))),
			h.Small(
				g.If(len(task.Files) > 0, g.Group{
					h.A(h.Class("more"), h.Href(changes.Link()), h.Title(fileList(task.Files)), g.Text(display.TaskFiles(task))),
					g.Text(" · "),
				}),
				line(strings.Join(facts, " · "), 120)),
		),
		h.Div(h.Class("actions"), taskActions(task.Summary),
			g.If(task.Live(), button("danger", "Stop", post("stop", at))),
			g.If(task.Status == client.Interrupted || EndedEarly(task.Summary), button("", "Resume", post("resume", at))),
			g.If(task.Questions > 0, linkButton(at, "Answer")),
			g.If(task.Isolation == events.Unreviewed && task.Status == client.Idle && task.Questions == 0 && len(task.Files) > 0,
				linkButton(changes, "Review")),
		),
	)
}

func fileList(paths []string) string {
	shown := filesOf(paths, "")
	lines := slices.Clone(shown.Paths)
	if shown.More > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", shown.More))
	}
	return strings.Join(lines, "\n")
}

// taskActions are those that the board and a session's heading both have.
func taskActions(task client.Summary) g.Node {
	at, title := Place{Session: task.ID}, titleOf(task)
	discardable := task.Isolation == events.Unreviewed && task.Status != client.Running && task.Status != client.Waiting
	return g.Group{
		button("quiet", "Rename", opens("rename", at, "title", title)),
		g.If(discardable, button("quiet", "Discard", opens("discard", at, "subject", title))),
	}
}

func statePill(state client.TaskState) g.Node {
	return g.If(state != "", h.Span(h.Class("pill "+string(state)), g.Text(display.StateLabel(state))))
}

// waiting says, where the menu is hidden, what waits for the user.
func (s State) waiting() (parts []Part) {
	if n := len(s.Asks); n > 0 {
		link := h.A(h.Class("needs-you"), h.Href(Place{View: Approvals}.Link()), g.Text(display.Count(n, "question")+" to answer"))
		parts = one("to answer", link)
	}
	if n := s.Board.Count(client.TaskReady); n > 0 {
		link := h.A(h.Class("ready"), h.Href(Place{View: Tasks}.Link()), g.Text(display.Count(n, "task")+" to review"))
		parts = append(parts, part("to review", link))
	}
	return parts
}

// tabTitle begins with what waits, since a tab shows only its first few letters.
func (s State) tabTitle(title string) string {
	var counts []string
	if n := len(s.Asks); n > 0 {
		counts = append(counts, fmt.Sprint(n))
	}
	if n := s.Board.Count(client.TaskReady); n > 0 {
		counts = append(counts, fmt.Sprint(n, " to review"))
	}
	if counts != nil {
		title = "(" + strings.Join(counts, ", ") + ") " + title
	}
	return title + " · Kamaji"
}
