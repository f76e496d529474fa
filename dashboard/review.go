package dashboard

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

const reviewHelp = `↑ ↓	Move by a line
Tab, Shift+Tab	Next or previous hunk
n, p	Next or previous file
t	Show one turn, or all
Space	Drop the hunk, or take it again
x	Drop the file, or take it again
u	Undo what is dropped, now
c	Comment on the line, or on the file at its heading
s	Send the comments, and why an accept was refused
a	Accept a task, without what is dropped
b	Commit it to a new branch instead
o	Show why an accept was refused
d	Discard a task
/	Search
y	Copy the patch
r	Read the changes again`

// review shows a session's changes, and lets the user decide about them. It reads them again only
// when asked to, so that nothing is accepted that has not been on the screen.
type review struct {
	*dashboard
	session client.Summary
	changes *display.Review
	rows    view.Changes
	loading int // the number of the read that is awaited, or 0
	reads   int
	problem error
	closed  bool
	busy    bool // comments or drops are on their way

	cursor   int // a block of the rows
	moved    bool
	scroll   view.Scroll
	window   view.Window
	body     area
	fileList view.Scroll
	files    area
	listed   view.Window
}

func (d *dashboard) showReview(string) {
	session := d.chat.summary()
	if session.Events == 0 {
		d.setStatus("This conversation has changed no file.")
		return
	}
	session.Title = text.OneLine(d.chat.title(), 80)
	d.openReview(session)
}

func (d *dashboard) openReview(session client.Summary) {
	if d.tasks.reviews[session.ID] == nil {
		d.tasks.reviews[session.ID] = &display.Review{}
	}
	r := &review{dashboard: d, session: session, changes: d.tasks.reviews[session.ID]}
	d.push(r)
	r.load(0, func() {})
	if a := d.tasks.accepting[session.ID]; a != nil {
		d.push(a)
	}
}

// load reads the changes of a turn, or of all, and stays at the file that the cursor is in.
func (r *review) load(turn int, then func()) {
	r.reads++
	r.loading = r.reads
	read, session := r.reads, r.session
	var rows view.Changes
	work := func(ctx context.Context) (review client.Review, err error) {
		if session, err = r.Client.Find(ctx, session.ID); err == nil {
			review, err = r.Client.Review(ctx, session, turn)
		}
		rows = view.NewChanges(review) // here, since a long diff takes time
		return review, err
	}
	spawn(r.dashboard, work, func(review client.Review, err error) {
		if r.loading != read {
			return
		}
		r.loading, r.problem = 0, err
		if err != nil {
			return
		}
		place, _ := r.place()
		same := review.Version == r.changes.Version && review.Turn == r.changes.Turn
		r.changes.Load(review)
		r.session, r.rows, r.rows.Review = session, rows, r.changes
		if at := slices.IndexFunc(review.Files, func(file client.ReviewFile) bool { return file.Path == place.Path }); !same {
			r.jump(r.rows.Start(max(at, 0)))
		}
		then()
	})
}

// release acts once: the changes may since belong to a later review of the session.
func (r *review) release() {
	if r.closed {
		return
	}
	r.closed, r.loading, r.rows = true, 0, view.Changes{}
	r.changes.Load(client.Review{}) // the marks and comments stay
}

// place returns false if there are no changes.
func (r *review) place() (view.Place, bool) { return r.rows.At(r.cursor) }

func (r *review) move(to int) { r.cursor, r.moved = max(min(to, r.rows.Len()-1), 0), true }

// jump moves the cursor to a block, and that block to the top.
func (r *review) jump(to int) {
	r.move(to)
	r.scroll.To(r.cursor)
}

func (r *review) unreviewed() bool { return r.changes.Isolation == events.Unreviewed }

func (r *review) bindings() []binding {
	back := binding{"Esc q F5", "back", func() { r.close(r) }}
	reload := binding{"r", "reload", func() { r.load(r.changes.Turn, func() {}) }}
	if r.loading != 0 || r.busy {
		return []binding{back}
	}
	if r.problem != nil {
		return []binding{reload, back}
	}
	var keys []binding
	offer := func(applies bool, names, hint string, run func()) {
		if applies {
			keys = append(keys, binding{names, hint, run})
		}
	}
	place, onRow := r.place()
	open := r.unreviewed() || r.changes.Isolation == ""
	dropped := display.DroppedNote(r.changes.Selection())
	toggle := "drop"
	if onRow && r.changes.Dropped(place.File, place.Hunk) {
		toggle = "take"
	}
	offer(r.changes.Refused != nil, "s", "send back", r.sendComments)
	offer(r.changes.Refused != nil, "o", "why", r.showRefusal)
	offer(len(r.changes.Comments) > 0, "s", "send "+display.Count(len(r.changes.Comments), "comment"), r.sendComments)
	offer(r.unreviewed() && onRow, "a", "accept", func() { r.inAllTurns(func() { r.confirmAccept("") }) })
	offer(dropped != "" && (!r.unreviewed() || r.changes.Turn > 0), "u", "undo dropped", r.confirmDrop)
	offer(onRow && open, "Space", toggle, func() { r.changes.Toggle(place.File, place.Hunk) })
	offer(onRow, "c", "comment", func() { r.comment(place) })
	keys = append(keys, back, binding{"? F1", "keys", func() { r.showKeys(title("diff"), reviewHelp) }})
	offer(len(r.changes.Files) > 1, "n/p n", "file", func() { r.jump(r.rows.Start(min(place.File+1, len(r.changes.Files)-1))) })
	offer(len(r.changes.Turns) > 1 || r.changes.Turn > 0, "t", "turn", r.chooseTurn)
	offer(r.unreviewed() && onRow, "b", "branch", func() { r.inAllTurns(r.promptForBranch) })
	offer(r.unreviewed(), "d", "discard", func() { r.discard(r.session, func() { r.close(r) }) })
	offer(onRow && open, "x", "drop file", func() { r.changes.Toggle(place.File, display.WholeFile) })
	offer(dropped != "", "u", "", r.confirmDrop)
	offer(onRow, "p", "", func() { r.jump(r.rows.Start(max(place.File-1, 0))) })
	offer(onRow, "Tab ]", "next hunk", func() { r.jump(r.rows.NextHunk(r.cursor, 1)) })
	offer(onRow, "Shift+Tab [", "", func() { r.jump(r.rows.NextHunk(r.cursor, -1)) })
	offer(onRow, "/ Ctrl+F", "search", func() { r.find(&r.scroll, func() view.Blocks { return r.rows }) })
	offer(onRow, "y", "copy", r.copyPatch)
	page := max(r.body.height-1, 1)
	return append(keys, reload,
		binding{"↑ k", "", func() { r.move(r.cursor - 1) }},
		binding{"↓ j", "", func() { r.move(r.cursor + 1) }},
		binding{"PgUp", "", func() { r.turnPage(r.window.Above, -page) }},
		binding{"PgDn", "", func() { r.turnPage(r.window.Below, page) }},
		binding{"Home g", "", func() { r.move(0) }},
		binding{"End G", "", func() { r.cursor = max(r.rows.Len()-1, 0); r.scroll.End() }},
		binding{"Ctrl+Q F7", "", func() { r.showQuestions("") }})
}

func (r *review) turnPage(more bool, rows int) {
	if more {
		r.scroll.By(rows)
	} else {
		r.move(r.cursor + rows)
	}
}

func (r *review) copyPatch() {
	var patch strings.Builder
	for _, file := range r.changes.Files {
		patch.WriteString(file.Patch)
	}
	r.copy(patch.String())
}

// inAllTurns first shows all of the changes, since that is what gets accepted.
func (r *review) inAllTurns(then func()) {
	if r.changes.Turn == 0 {
		then()
		return
	}
	turns, unfinished := len(r.changes.Turns), r.session.Status != client.Idle
	r.load(0, func() {
		if unfinished || len(r.changes.Turns) != turns {
			r.setStatus("The agent has worked since. These are all its changes now.")
			return
		}
		then()
	})
}

func (r *review) chooseTurn() {
	choice := func(label, aside string, turn int) item {
		return item{label: styled.Of(styled.Plain, label), aside: aside, choose: func() { r.load(turn, func() {}) }}
	}
	items := []item{choice("all turns", "", 0)}
	for _, turn := range slices.Backward(r.changes.Turns) {
		items = append(items, choice(display.TurnLabel(turn), display.Count(turn.Files, "file"), turn.Number))
	}
	r.pick("Show the changes of", "show", items)
}

func (r *review) comment(place view.Place) {
	p := r.promptFor("Comment on "+place.String(), "The agent gets it when you press s", func(comment string) {
		r.changes.SetComment(place.Path, place.Row, comment)
		r.moved = true
	})
	p.optional = true
	p.pasted(r.changes.Comment(place.Path, place.Row))
}

func (r *review) sendComments() {
	r.busy = true
	r.messageTask(r.session, client.CommentMessage(r.changes.Comments, ""), func(err error) {
		r.busy = false
		if err == nil {
			r.changes.Comments = nil
			r.close(r)
		}
		r.reportTo("Sent to the agent.")(err)
	})
}

func (r *review) confirmDrop() {
	selection, where := r.changes.Selection(), "the workspace"
	if r.unreviewed() {
		where = "the task's copy"
	}
	dropped := display.DroppedNote(selection)
	work := func(ctx context.Context) error {
		_, err := r.Client.Drop(ctx, r.session.ID, selection)
		return err
	}
	r.confirm("Undo", []string{"Undo " + dropped + " in " + where + "? The agent is told."}, binding{"Enter y", "undo", func() {
		r.busy = true
		r.perform(work, func(err error) {
			r.busy = false
			if err == nil {
				r.changes.TakeAll()
			}
			if (err == nil || errors.Is(err, client.ErrStale)) && !r.closed {
				r.load(r.changes.Turn, func() {})
			}
			r.reportTo("Undid " + dropped + ".")(err)
		})
	}})
}
