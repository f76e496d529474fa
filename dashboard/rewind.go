package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// rewind shows what an undo or a redo would do, and does it when the user agrees.
type rewind struct {
	*dashboard
	id      string // of its action
	perform undoFunc
	request client.UndoRequest

	report  client.UndoReport
	files   []undoFile
	busy    bool
	problem error
	chosen  int
	touched bool // the user has ticked or unticked a file
	scroll  view.Scroll
	// then, if set, follows the undo, or takes its place if the user keeps the files.
	then func()
}

type undoFunc func(context.Context, client.UndoRequest) (client.UndoReport, error)

// undoFile is a file that is concerned.
type undoFile struct {
	events.FileChange
	conflict string
	skipped  bool
}

func (d *dashboard) undo(event string) {
	after, err := strconv.ParseUint(cmp.Or(event, "0"), 10, 64)
	if err != nil {
		d.setStatus("/undo takes the number of an event, as the timeline shows it, or nothing for the last turn.")
		return
	}
	if event != "" {
		after = client.UndoAfter(after)
	}
	d.rewind("undo", d.Client.Undo, d.chat.summary(), after)
}

func (d *dashboard) redo(string) { d.rewind("redo", d.Client.Redo, d.chat.summary(), 0) }

// rewind returns nil if it opens no view.
func (d *dashboard) rewind(id string, perform undoFunc, session client.Summary, after uint64) *rewind {
	switch {
	case !d.idle(session.ID):
	case session.Events == 0:
		d.setStatus("There is nothing to " + id + ".")
	default:
		r := &rewind{
			dashboard: d, id: id, perform: perform, request: client.UndoRequest{
				Session: session.ID, After: after, TakeInferred: true, DryRun: true,
			},
		}
		d.push(r)
		r.run()
		return r
	}
	return nil
}

func (r *rewind) run() {
	request := r.request
	r.busy = true
	work := func(ctx context.Context) (client.UndoReport, error) { return r.perform(ctx, request) }
	spawn(r.dashboard, work, func(report client.UndoReport, err error) {
		r.busy, r.problem = false, err
		switch {
		case request.DryRun:
			r.plan(report)
		case err == nil:
			r.close(r)
			made := fmt.Sprintf("The %s made %s", r.id, display.Count(len(report.Changes), "change"))
			r.statusMessage = styled.Of(styled.Good, made+".")
			if report.Shortfall() != nil {
				r.statusMessage = styled.Of(styled.Warn, made+"; "+report.Shortfall().Error()+".")
			}
			if r.then != nil {
				r.then()
			}
		case !slices.Contains(r.layers, layer(r)):
			r.showError(err)
		}
	})
}

// plan takes in a dry run, and pins the request to the undo that is shown.
func (r *rewind) plan(report client.UndoReport) {
	r.report = report
	if errors.Is(r.problem, client.ErrConflict) {
		r.problem = nil
	}
	r.request.DryRun = false
	if r.id != "redo" {
		r.request.After = report.After
	}
	for _, conflict := range report.Conflicts {
		r.files = append(r.files, undoFile{FileChange: events.FileChange{Path: conflict.Path}, conflict: conflict.Reason})
	}
	for _, change := range report.Changes {
		if !slices.ContainsFunc(report.Conflicts, func(c client.Conflict) bool { return c.Path == change.Path }) {
			r.files = append(r.files, undoFile{FileChange: change, skipped: change.Inferred})
		}
	}
}

func (r *rewind) confirm() {
	ticked := slices.DeleteFunc(slices.Clone(r.files), func(file undoFile) bool { return file.skipped })
	switch {
	case slices.ContainsFunc(ticked, func(file undoFile) bool { return file.conflict != "" }):
		r.setStatus("Leave out each file in conflict with Space, or resolve it by hand first.")
		return
	case len(ticked) == 0 && len(r.files) > 0 && !r.touched:
		r.setStatus("Tick the files that you did not save yourself with Space, or all with a.")
		return
	}
	// To skip a folder would skip the ticked files in it. It stays anyway if it holds others.
	needed := map[string]bool{}
	for _, file := range ticked {
		for above := path.Dir(file.Path); above != "."; above = path.Dir(above) {
			needed[above] = true
		}
	}
	r.request.Keep = nil
	for _, file := range r.files {
		if file.skipped && !needed[file.Path] {
			r.request.Keep = append(r.request.Keep, file.Path)
		}
	}
	r.run()
}

func (r *rewind) toggle() {
	r.files[r.chosen].skipped, r.touched = !r.files[r.chosen].skipped, true
}

func (r *rewind) tickAll() {
	for i, file := range r.files {
		r.files[i].skipped = file.skipped && file.conflict != ""
	}
}

func (r *rewind) bindings() []binding {
	bindings := r.fileKeys()
	if r.then == nil || r.busy {
		return bindings
	}
	keep := binding{"c", "keep the files", func() { r.close(r); r.then() }}
	if r.problem != nil {
		return append([]binding{keep}, bindings...)
	}
	bindings[0].hint = "files go back too"
	return slices.Insert(bindings, 1, keep)
}

func (r *rewind) fileKeys() []binding {
	cancel := binding{"Esc q", "cancel", func() { r.close(r) }}
	if r.busy || r.problem != nil {
		cancel.hint = "close"
		return []binding{cancel}
	}
	if len(r.files) == 0 { // the next undo gets past this turn only once it is recorded
		return []binding{{"Enter", r.id, r.confirm}, cancel}
	}
	move := func(by int) func() {
		return func() {
			r.chosen = max(min(r.chosen+by, len(r.files)-1), 0)
			r.scroll.Reveal(r.chosen)
		}
	}
	return []binding{
		{"Enter", r.id, r.confirm},
		{"Space", "tick or untick", r.toggle},
		{"a", "tick all", r.tickAll},
		{"↑↓ ↑ k", "choose", move(-1)},
		{"↓ j", "", move(1)},
		cancel,
	}
}

func (r *rewind) draw(c canvas) {
	width := min(c.width-4, 100)
	var head, foot []styled.Line
	files := view.Rows{Row: r.row}
	switch {
	case r.busy:
		head = []styled.Line{r.spinner().Add(styled.Faint, "Working…")}
	case r.problem != nil:
		head = styled.Wrap(styled.Of(styled.Warn, r.problem.Error()), width-4)
	default:
		files.Count, foot = len(r.files), r.caveats(width-4)
		head = []styled.Line{styled.Of(styled.Faint, "What was done for: ").Add(styled.Bold, text.OneLine(r.report.Prompt, 200)).
			Cut(width - 4)}
		if r.report.Prompt == "" {
			head = nil
		}
		if r.then != nil {
			const choice = "Enter takes these files back with the conversation. c takes back only the conversation."
			head = styled.Wrap(styled.Of(styled.Bold, choice), width-4)
		}
	}
	c = r.panel(c.centred(width, len(head)+files.Count+len(foot)+2), title(r.id))
	c.lines(head)
	_, c = c.rows(len(head))
	list, below := c.rows(max(c.height-len(foot), min(files.Count, c.height/2)))
	list.scrolled(&r.scroll, files)
	below.lines(foot)
}

func (r *rewind) row(i, width int) styled.Line {
	file := r.files[i]
	box, verb, note := "[x] ", styled.Of(styled.Info, client.Verb(file.FileChange)), view.Inferred(file.FileChange)
	if file.conflict != "" {
		verb, note = styled.Of(styled.Bad, "conflict"), styled.Of(styled.Bad, "  "+file.conflict)
	}
	if file.skipped {
		box, verb = "[ ] ", styled.Of(styled.Faint, "leave")
	}
	return listRow(styled.Join(styled.Of(styled.Plain, box), verb.Pad(9), styled.Of(styled.Plain, view.Path(file.Path)), note),
		i == r.chosen, width)
}

// caveats say what cannot be taken back.
func (r *rewind) caveats(width int) (lines []styled.Line) {
	add := func(line styled.Line) { lines = append(lines, styled.Wrap(line, width)...) }
	for _, caveat := range display.UndoCaveats(r.report) {
		add(styled.Of(styled.Warn, caveat))
	}
	for _, left := range r.report.LeftOut {
		add(view.NotRecorded(left))
	}
	return lines
}
