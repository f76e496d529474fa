package dashboard

import (
	"slices"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
)

const fileListWidth = 38

// draw uses the panel's dark ground, on which added and removed lines can be tinted and keep their syntax colours.
func (r *review) draw(c canvas) {
	c.surface = r.theme.panel
	c.clear()
	head, c := c.rows(1)
	head.rule(0, styled.Of(styled.Accent|styled.Bold, title("diff")).Add(styled.Plain, "  "+r.session.Title), r.totals())
	c = r.drawBanner(c, r.Banner)
	for _, note := range r.notes() {
		lines := styled.Wrap(note, c.width-2)
		head, c = c.rows(min(len(lines), 2))
		head.inset(1, 0).lines(lines)
	}
	r.body, r.files = area{}, area{}
	switch message := c.inset(2, 1); {
	case r.problem != nil:
		message.lines(styled.Wrap(styled.Of(styled.Bad, r.problem.Error()), message.width))
	case r.loading != 0 && r.rows.Len() == 0:
		message.line(0, r.spinner().Add(styled.Faint, "Working…"))
	case r.rows.Len() == 0:
		message.lines(styled.Wrap(styled.Of(styled.Plain, "This conversation has no changes, or all were undone."), message.width))
	default:
		r.drawChanges(c)
	}
}

func (r *review) totals() styled.Line {
	if r.loading != 0 || r.busy {
		return r.spinner().Add(styled.Faint, "working")
	}
	added, removed := 0, 0
	for _, file := range r.changes.Files {
		added, removed = added+file.Added, removed+file.Removed
	}
	return styled.Join(styled.Of(styled.Faint, display.Count(len(r.changes.Files), "file")+"  "), styled.Stat(added, removed))
}

// notes say what bears on a decision.
func (r *review) notes() (notes []styled.Line) {
	if r.changes.Turn > 0 {
		notes = append(notes, styled.Of(styled.Info, "Only "+r.changes.Scope()))
	}
	switch task, listed := r.tasks.Task(r.session.ID); {
	case r.changes.Refused != nil:
		notes = append(notes, styled.Of(styled.Bad, display.RefusedNote(*r.changes.Refused)))
	case task.Live():
		notes = append(notes, styled.Of(styled.Warn, "Its turn has not ended. r reads the changes again."))
	case listed && task.Events > r.session.Events && r.session.Status != client.Idle:
		notes = append(notes, styled.Of(styled.Warn, "Its turn has ended since. r reads the changes again."))
	case r.changes.Isolation == events.Accepted, r.changes.Isolation == events.Discarded:
		notes = append(notes, styled.Of(styled.Faint, "This task was "+string(r.changes.Isolation)+"."))
	}
	if waiting := len(r.questions()); waiting > 0 {
		notes = append(notes, styled.Of(styled.Warn, display.Count(waiting, "question")+" for you").Add(styled.Faint, " · Ctrl+Q answers"))
	}
	return notes
}

func (r *review) drawChanges(c canvas) {
	c, foot := c.rows(-1)
	var side canvas
	if c.width >= wideTerminal+20 && len(r.changes.Files) > 1 {
		side, c = c.columns(fileListWidth)
		c.divider()
		_, c = c.columns(1)
	}
	gutter, c := c.columns(2)
	c, _ = c.columns(-1)
	if r.moved {
		r.scroll.Reveal(r.cursor)
	}
	r.body, r.window, r.moved = c.area, c.scrolled(&r.scroll, r.rows), false
	if len(r.window.Rows) == 0 {
		return
	}
	if hit, ok := r.scroll.Search.Block(); ok {
		r.cursor = hit
	}
	r.cursor = max(min(r.cursor, r.window.Rows[len(r.window.Rows)-1].Block), r.window.Rows[0].Block)
	if at := slices.IndexFunc(r.window.Rows, func(row view.Row) bool { return row.Block == r.cursor && len(row.Line) > 0 }); at >= 0 {
		gutter.line(at, styled.Of(styled.Chosen, "▶ "))
	}
	place, _ := r.place()
	r.fileList.Reveal(place.File)
	r.files, r.listed = side.area, side.scrolled(&r.fileList, view.Rows{Count: len(r.changes.Files), Row: func(i, width int) styled.Line {
		return listRow(r.rows.FileRow(i, width-3), i == place.File, width)
	}})
	var decided []styled.Line
	if dropped := display.DroppedNote(r.changes.Selection()); dropped != "" {
		decided = append(decided, styled.Of(styled.Warn, dropped+" dropped"))
	}
	if n := len(r.changes.Comments); n > 0 {
		decided = append(decided, styled.Of(styled.Info, display.Count(n, "comment")))
	}
	where := styled.Of(styled.Faint, "file "+display.QuestionPlace(place.File, len(r.changes.Files))+": ")
	foot.rule(0, where.Add(styled.Plain, view.Path(place.Path)), dotted(append(decided, more(r.window))...))
}

func (r *review) wheel(rows int) { r.scroll.By(rows) }

func (r *review) click(x, y int) {
	if row := y - r.body.y; r.body.holds(x, y) && row < len(r.window.Rows) {
		r.move(r.window.Rows[row].Block)
	}
	if row := y - r.files.y; r.files.holds(x, y) && row < len(r.listed.Rows) {
		r.jump(r.rows.Start(r.listed.Rows[row].Block))
	}
}
