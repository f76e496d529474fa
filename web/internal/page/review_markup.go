package page

import (
	"fmt"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/client/patch"
	"github.com/kamaji/kamaji/client/syntax"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// outcome is the accept that is under way, or how the latest one ended. It is nil if there has been none.
func (r *Renderer) outcome(s *Session) g.Node {
	panel := func(class, title string, content ...g.Node) g.Node {
		return h.Section(h.Class("outcome "+class), h.TabIndex("-1"), h.H2(h.Role("status"), clean(title)), g.Group(content))
	}
	switch review := s.Review; {
	case review.Accepting && review.Check != "":
		return panel("working", "checking the merged files", r.checkCalls(s))
	case review.Accepting:
		return panel("working", "merging")
	case review.Isolation == events.Discarded:
		return panel("discarded", "this work was discarded")
	case review.Isolation == events.Accepted:
		accepted, _ := Latest[events.TaskAccepted](s)
		undo := h.P(h.Code(g.Text("kamaji undo "+display.ShortID(s.Summary.ID))), g.Text(" takes it back."))
		return panel("accepted", display.AcceptedNote(accepted),
			g.If(len(accepted.Except) > 0, h.P(g.Text("Left out, wholly or in part: "), visible(strings.Join(accepted.Except, ", ")))),
			leftOut(review.Skipped, " was not merged: "), g.If(accepted.Branch == "", undo))
	case review.Failure != "":
		return panel("failed", "not accepted", h.P(clean(review.Failure)))
	case review.Refused != nil:
		return panel("failed", display.RefusedNote(*review.Refused),
			g.Map(review.Refused.Conflicts, func(c events.Conflict) g.Node { return h.P(h.Code(visible(c.Path)), clean(": "+c.Reason)) }),
			g.If(review.Refused.Output != "", h.Div(h.Class("box"), printed(review.Refused.Output, true))),
			h.P(g.Text("Your files are unchanged. Send it back, and the agent gets this cause and your files as they are now.")))
	}
	return nil
}

func (r *Review) scope(at Place, still bool) g.Node {
	total := &diff{}
	for _, file := range r.Files {
		total.Added, total.Removed = total.Added+file.Added, total.Removed+file.Removed
	}
	link := func(turn int, label, title string) g.Node {
		to := Place{Session: at.Session, View: Changes, Turn: turn}
		return h.A(h.Href(to.Link()), current(at.Turn == turn && at.File == ""), h.Title(title), g.Text(label))
	}
	turns := g.Map(r.Turns, func(turn client.ReviewTurn) g.Node {
		return link(turn.Number, fmt.Sprint("Turn ", turn.Number), display.TurnLabel(turn))
	})
	return h.Div(h.Class("scope"),
		h.P(h.B(g.Text(display.Count(len(r.Files), "file"))), total.stat(), g.If(r.Turn > 0, h.Small(h.Class("cut"), g.Text(r.Scope()))),
			g.If(r.Turn == 0 && !still && !r.decided() && len(r.Comments) == 0,
				h.Small(h.Class("cut"), g.Text("Press a line’s number to comment")))),
		g.If(!still && (len(r.Turns) > 1 || at.Turn > 0 || at.File != ""),
			h.Nav(h.Aria("label", "Turns"), link(0, "All changes", "All files of all turns"), turns)),
	)
}

func (r *Review) commentList(at Place) g.Node {
	return h.Details(h.Class("box comments"), h.Summary(g.Text(display.Count(len(r.Comments), "comment")+" to send")),
		g.Map(r.Comments, func(c client.Comment) g.Node { return commentOn(at, c, true) }))
}

func commentPlace(path string, row patch.Row) string {
	if row.Number == 0 {
		return text.Visible(path)
	}
	return fmt.Sprintf("%s:%d", text.Visible(path), row.Number)
}

// commentFields name what a comment is about.
func commentFields(path string, row patch.Row) []string {
	fields := []string{"path", path, "subject", "Comment on " + commentPlace(path, row)}
	if row.Number > 0 {
		fields = append(fields, "kind", string(row.Kind), "number", strconv.Itoa(row.Number), "line", row.Text)
	}
	return fields
}

func commentOn(at Place, c client.Comment, named bool) g.Node {
	fields := commentFields(c.Path, c.Row)
	return g.If(c.Text != "", h.Section(h.Class("comment"), h.Aria("label", "Your comment"),
		h.P(g.If(named, h.Code(g.Text(commentPlace(c.Path, c.Row)+" "))), clean(c.Text)),
		button("quiet", "Edit", opens("comment", at, append(fields, "text", c.Text)...)),
		button("quiet", "Delete", post("comment", at, fields...)),
	))
}

// choice takes or drops a hunk, or the whole file. The script adds the version, so that a change to one file does not redraw all.
func (f reviewed) choice(hunk int, name string) g.Node {
	checked, label, fields := "false", "Dropped", []string{"file", strconv.Itoa(f.index), "hunk", strconv.Itoa(hunk)}
	if !f.review.Dropped(f.index, hunk) {
		checked, label, fields = "true", "Taken", append(fields, "drop", "true")
	}
	if hunk == display.WholeFile && f.review.Partly(f.index) {
		checked, label = "mixed", "In part"
	}
	return g.If(f.choices, button("choice", label, h.Role("checkbox"), h.Aria("checked", checked),
		h.Aria("label", "Take "+name), post("choose", f.at, fields...)))
}

func (f reviewed) markup() g.Node {
	path, dropped := text.Visible(f.Path), f.review.Dropped(f.index, display.WholeFile)
	var hunks g.Group
	room, more := diffRows, 0
	for i, hunk := range f.Hunks {
		rows := patch.Parse(hunk.Patch).Rows
		shown := len(rows)
		if !f.whole {
			shown = min(shown, room)
		}
		room, more = room-shown, more+len(rows)-shown
		hunks = append(hunks, g.If(shown > 0, f.hunk(i, lines(rows), rows[:shown])))
	}
	alone := f.at
	alone.File, alone.Page = f.Path, 0
	return h.Section(also("change", dropped, "dropped"), h.Aria("label", path), h.Data("form", encode("path", f.Path)),
		h.Div(h.Class("actions"),
			g.If(f.comments, button("quiet remark", "Comment", h.Aria("label", "Comment on "+path),
				opens("comment", f.at, append(commentFields(f.Path, patch.Row{}), "text", f.review.Comment(f.Path, patch.Row{}))...))),
			f.choice(display.WholeFile, path)),
		h.Details(h.Class("box"), h.Open(),
			h.Summary(
				h.B(g.Text(path)), g.If(f.Before.Kind == "", small("new")), g.If(f.After.Kind == "", small("deleted")),
				g.If(f.Inferred, small("changed while a command ran")), (&diff{Added: f.Added, Removed: f.Removed}).stat(),
			),
			f.comment(patch.Row{}), g.If(f.Note != "", note(f.Note)), hunks,
			g.If(more > 0, pager(alone.Link(), g.Text("Show "+display.Count(more, "more line")))),
		),
	)
}

func (f reviewed) comment(row patch.Row) g.Node {
	written := f.review.Comment(f.Path, row)
	return g.Iff(written != "", func() g.Node { return commentOn(f.at, client.Comment{Path: f.Path, Row: row, Text: written}, false) })
}

// A hunk is one stop of the Tab key, and the arrow keys go through its lines.
func (f reviewed) hunk(index int, name string, rows []patch.Row) g.Node {
	var drawn g.Group
	language := syntax.Language(f.Path)
	for i, row := range rows {
		shown := rowOf(row)
		if !f.comments || row.Number == 0 {
			drawn = append(drawn, shown.numbered(h.I(g.Text(shown.Number)), language))
			continue
		}
		stop := "-1"
		if i == 0 {
			stop = "0"
		}
		label := strings.TrimPrefix(shown.Class+" line "+shown.Number, "same ")
		number := button("number", shown.Number, h.TabIndex(stop), h.Aria("label", "Comment on "+label))
		// The script reads the line from the page, where it has its control characters spelled out.
		row.Text = text.Visible(row.Text)
		drawn = append(drawn, shown.numbered(number, language), f.comment(row))
	}
	return h.Div(also("hunk", f.review.Dropped(f.index, index), "dropped"),
		g.If(len(f.Hunks) > 1, h.Header(small(name), f.choice(index, name+" of "+text.Visible(f.Path)))),
		h.Div(h.Class("diff"), drawn))
}

// verdict is what can be done with the changes that are shown. It is nil if nothing can.
func (s *Session) verdict(at Place) g.Node {
	r := s.Review
	dropped, taken := display.DroppedNote(r.Selection()), 0
	for i := range r.Files {
		if !r.Dropped(i, display.WholeFile) {
			taken++
		}
	}
	bar := func(remarks []string, actions ...g.Node) g.Node {
		return h.Section(h.Class("verdict"), h.Aria("label", "Decide"),
			h.Small(h.Role("status"), clean(strings.Join(remarks, " "))), h.Div(h.Class("actions"), g.Group(actions)))
	}
	switch {
	case r.Accepting:
		return bar([]string{"Your files change only if the check passes."}, button("danger", "Stop", post("stop", at)))
	case len(r.Files) == 0 && r.Turn == 0 && s.state() == client.TaskReady:
		return bar([]string{"There is nothing to accept. Say what to do next, or discard the task."})
	case r.decided() || len(r.Files) == 0, r.Isolation == "" && dropped == "":
		return nil
	case r.Isolation == "":
		return bar([]string{"These changes are already in your files."}, button("primary", "Revert "+dropped, post("revert", at)))
	case s.Tree.Root.Open:
		return bar([]string{"It can be accepted when its turn has ended."})
	case r.Turn > 0 || at.File != "":
		all := Place{Session: at.Session, View: Changes}
		return bar([]string{"Accept takes all changes that are not dropped."}, linkButton(all, "Show all"))
	case taken == 0:
		return bar([]string{"Everything is dropped. Take something, or discard the task."})
	}
	remarks := r.Warnings()
	if dropped != "" {
		remarks = append([]string{"Leaves out " + dropped + "."}, remarks...)
	}
	class := "primary"
	if r.Refused != nil || len(r.Comments) > 0 {
		class = "" // sending it back is the next step
	}
	return bar(remarks,
		button("", "Commit to a branch…", opens("commit", at, "version", r.Version, "branch", client.SuggestBranch(s.Summary))),
		button(class, "Accept "+display.Count(taken, "file"), post("accept", at)))
}
