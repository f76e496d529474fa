package dashboard

import (
	"context"
	"slices"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/internal/text"
)

// jobsPoll is how often the open view asks again. A job's end and output are in no event.
const jobsPoll = 500 * time.Millisecond

// jobs lists a conversation's background jobs, over the end of one's output.
type jobs struct {
	*dashboard
	root    string
	list    []client.Job // newest first
	chosen  string
	problem error
	due     time.Time
	asking  bool
	loaded  bool

	rows, pane view.Scroll
	output     view.Blocks
	page       int
}

func (d *dashboard) showJobs(string) {
	d.push(&jobs{dashboard: d, root: d.chat.session.ID, pane: view.Scroll{Sticky: true}, output: view.Stack{}})
}

// ask lists the jobs again, after stopping one if it is named.
func (j *jobs) ask(stop string) {
	j.asking = true
	work := func(ctx context.Context) ([]client.Job, error) { return j.Client.StopJob(ctx, j.root, stop) }
	spawn(j.dashboard, work, func(list []client.Job, err error) {
		slices.Reverse(list)
		j.list, j.problem, j.asking, j.loaded, j.due = list, err, false, true, time.Now().Add(jobsPoll)
		j.move(0)
	})
}

func (j *jobs) at() int {
	return max(slices.IndexFunc(j.list, func(job client.Job) bool { return job.ID == j.chosen }), 0)
}

func (j *jobs) move(by int) {
	if len(j.list) == 0 {
		return
	}
	at := max(min(j.at()+by, len(j.list)-1), 0)
	job := j.list[at]
	if job.ID != j.chosen {
		j.chosen, j.pane = job.ID, view.Scroll{Sticky: true}
	}
	j.output = view.Stack{
		view.Layout(func(width int) []styled.Line { return view.Command(job.Command, width) }), view.Plain(job.Output, styled.Plain),
	}
	j.rows.Reveal(at)
}

func (j *jobs) bindings() []binding {
	leave := binding{"Esc q", "back", func() { j.close(j) }}
	if len(j.list) == 0 {
		return []binding{leave}
	}
	job := j.list[j.at()]
	bindings := []binding{{"↑↓ ↑ k", "choose", func() { j.move(-1) }}, {"↓ j", "", func() { j.move(1) }}}
	if job.Running {
		bindings = append(bindings, binding{"x Ctrl+X", "stop", func() { j.ask(job.ID) }})
	}
	return append(bindings, leave,
		binding{"PgUp", "scroll", func() { j.pane.By(-j.page) }},
		binding{"PgDn", "", func() { j.pane.By(j.page) }},
		binding{"/ Ctrl+F", "search", func() { j.find(&j.pane, func() view.Blocks { return j.output }) }},
		binding{"c", "copy", func() { j.copy(job.Output) }})
}

func (j *jobs) wheel(rows int) { j.pane.By(rows) }

func (j *jobs) draw(c canvas) {
	if !j.asking && j.now.Before(j.due) {
		j.redrawAt(j.due)
	} else if !j.asking {
		j.ask("")
	}
	c.clear()
	head, c := c.rows(1)
	head.rule(0, styled.Of(styled.Accent|styled.Bold, title("jobs")), styled.Of(styled.Faint, display.Count(len(j.list), "job")))
	switch {
	case j.problem != nil:
		c.inset(1, 1).lines(styled.Wrap(styled.Of(styled.Warn, j.problem.Error()), c.width-2))
	case len(j.list) == 0 && j.loaded:
		const none = "This conversation has no background job. An agent starts one for a server or a slow command, and it ends with Kamaji."
		c.inset(1, 1).lines(styled.Wrap(styled.Of(styled.Faint, none), c.width-2))
	case len(j.list) > 0:
		list, pane := c.rows(min(len(j.list), c.height/3))
		list.inset(1, 0).scrolled(&j.rows, view.Rows{Count: len(j.list), Row: j.row})
		head, pane = pane.rows(1)
		head.rule(0, styled.Of(styled.Faint, "the end of its output"), nil)
		j.page = max(pane.height-1, 1)
		pane.inset(1, 0).scrolled(&j.pane, j.output)
	}
}

func (j *jobs) row(i, width int) styled.Line {
	job, mark := j.list[i], view.Mark(display.Done)
	switch {
	case job.Running:
		mark = styled.Of(styled.Accent, "● ")
	case job.Stopped:
		mark = view.Mark(display.Interrupted)
	case job.ExitCode != 0:
		mark = view.Mark(display.Failed)
	}
	left := mark.Add(styled.Faint, job.ID+" ").Add(styled.Plain, text.OneLine(job.Command, 400))
	return listRow(styled.Spread(left, styled.Of(styled.Faint, " "+display.JobState(job, j.now)), width-2), job.ID == j.chosen, width)
}
