package dashboard

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	recentThoughts = 10
	recentWeeks    = 12
	traitMeter     = 10 // columns
)

func (d *dashboard) mindQuery(limit int) client.MindQuery {
	return client.MindQuery{Workspace: d.Config.Workspace, Limit: limit}
}

// followMind keeps the tracker's figures fresh, from when they are first shown.
func (d *dashboard) followMind() {
	take := func(mind client.Mind, err error) {
		d.queue.post(func() { d.info.mind, d.info.trackerErr = &mind, err })
	}
	query := d.mindQuery(0)
	d.working.Go(func() {
		if err := d.Client.FollowMind(d.ctx, query, take); err != nil {
			take(client.Mind{}, err)
		}
	})
}

func (d *dashboard) mindFacts(width int) []styled.Line {
	d.info.following.Do(d.followMind)
	mind := d.info.mind
	switch {
	case mind == nil:
		return []styled.Line{fact("Awareness", "…", width)}
	case d.info.trackerErr != nil:
		return []styled.Line{fact("Awareness", "unknown", width), styled.Of(styled.Faint, "/consciousness says why")}
	}
	lines := []styled.Line{
		fact("Awareness", mind.Awareness(), width),
		fact("Thoughts", strconv.Itoa(mind.Thoughts), width),
		fact("Questions", fmt.Sprintf("%d, %d open", mind.Questions, mind.OpenQuestions), width),
		fact("Mistakes", fmt.Sprintf("%d, %d fixed", mind.Mistakes, mind.Fixed), width),
		fact("Lessons", strconv.Itoa(mind.Lessons), width),
	}
	for _, trait := range mind.Traits {
		if trait.Rate != nil {
			lines = append(lines, fact(trait.Name, trait.Figure(), width))
		}
	}
	return lines
}

// awareness is all that the status view shows.
type awareness struct {
	client.Mind
	inquiries []client.Inquiry
}

func (d *dashboard) showConsciousness(string) {
	read := func(ctx context.Context) (a awareness, err error) {
		if a.Mind, err = d.Client.Mind(ctx, d.mindQuery(0)); err == nil {
			a.inquiries, err = d.Client.Inquiries(ctx, d.mindQuery(recentThoughts))
		}
		return a, err
	}
	showLater(d, title("consciousness"), read, func(p *pager, a awareness) {
		p.keys = []binding{{"l", "lessons", func() { d.showLessons("") }}}
		p.content = view.Stack{
			view.Layout(a.figures), heading("Traits"), view.Prose(a.Description, styled.Plain), traitTable(a.Traits, nil),
		}
		if len(a.inquiries) > 0 {
			p.content = view.Stack{p.content, heading("Latest questions"), view.Layout(a.questions)}
		}
	})
}

func heading(words string) view.Layout {
	return view.Wrapped(styled.Of(styled.Accent|styled.Bold, "\n"+words))
}

func (a awareness) figures(width int) []styled.Line {
	meaning := fmt.Sprintf("It is how well the agents foresee whether a check will pass, and takes %d forecasts.", client.MinForecasts)
	if f := a.Forecasts; f.Confidence != nil && f.PassRate != nil && f.Baseline != nil {
		meaning = fmt.Sprintf("The agents expected %.0f%% of their checks to pass, and %.0f%% did. "+
			"Always stating that rate would score %.2f.",
			100**f.Confidence, 100**f.PassRate, *f.Baseline)
	}
	return styled.Table(labelled(
		"Self-awareness", a.Awareness()+". "+meaning,
		"Sessions", fmt.Sprintf("%d in this workspace", a.Sessions),
		"Thoughts", strconv.Itoa(a.Thoughts),
		"Questions", fmt.Sprintf("%d, of which %d open", a.Questions, a.OpenQuestions),
		"Mistakes", fmt.Sprintf("%d, of which %d fixed and %d made again", a.Mistakes, a.Fixed, a.Recurrences),
		"Lessons", fmt.Sprintf("%d in use, %d retired", a.Lessons, a.RetiredLessons),
	), width, false)
}

func (a awareness) questions(width int) (lines []styled.Line) {
	for _, inquiry := range a.inquiries {
		mark, words := styled.Of(styled.Good, "✓ "), styled.Of(styled.Plain, text.OneLine(inquiry.Text, 300))
		if inquiry.Open {
			mark = styled.Of(styled.Warn, "? ")
		}
		lines = append(lines, styled.Labelled(mark, words.Add(styled.Faint, " "+text.OneLine(inquiry.Answer, 300)), width)...)
	}
	return lines
}

// traitTable shows each trait's rate and, given some weeks, how that has moved.
func traitTable(traits []client.Trait, weeks []client.Week) view.Layout {
	var rows [][]styled.Line
	for i, trait := range traits {
		if trait.Chances == 0 {
			continue
		}
		meter := styled.Of(styled.Faint, "too few")
		if trait.Rate != nil {
			meter = styled.Meter(*trait.Rate, traitMeter, styled.Good)
		}
		row := []styled.Line{styled.Of(styled.Plain, trait.Name), meter, styled.Of(styled.Plain, trait.Figure())}
		if len(weeks) > 1 {
			row = append(row, trend(weeks[max(len(weeks)-recentWeeks, 0):], i))
		}
		rows = append(rows, append(row, styled.Of(styled.Faint, trait.Measures)))
	}
	return func(width int) []styled.Line { return styled.Table(rows, width, false) }
}

// trend is a bar for each week, or a dot for one with too little evidence.
func trend(weeks []client.Week, trait int) (line styled.Line) {
	bars := []rune("▁▂▃▄▅▆▇█")
	for _, week := range weeks {
		if trait >= len(week.Traits) || week.Traits[trait].Rate == nil {
			line = line.Add(styled.Faint, "·")
		} else {
			line = line.Add(styled.Info, string(bars[int(*week.Traits[trait].Rate*float64(len(bars)-1)+0.5)]))
		}
	}
	return line
}

func (d *dashboard) showThoughts(string) {
	showLater(d, title("thoughts"), with(d.Client.Thoughts, d.mindQuery(recentThoughts)), func(p *pager, thoughts []client.Thought) {
		var content view.Stack
		for _, thought := range thoughts {
			trace := fmt.Sprintf("  %s · %s · session %s, event %d", thought.Kind,
				display.Ago(time.Since(thought.Time)), display.ShortID(thought.Session), thought.Seq)
			content = append(content, view.Wrapped(nil),
				view.Wrapped(view.Name(thought.Agent).Add(styled.Faint, trace)), view.Prose(thought.Text, styled.Plain))
		}
		p.list(content, "No plan, reasoning or reflection has been recorded in this workspace yet.")
	})
}

func (d *dashboard) showPersonality(string) {
	showLater(d, title("personality"), with(d.Client.Personalities, d.mindQuery(0)), func(p *pager, personas []client.Personality) {
		var content view.Stack
		for _, persona := range personas {
			sample := "  " + display.Count(persona.Turns, "turn")
			if len(persona.Weeks) > 1 {
				sample += "; the small bars are its weeks of work, oldest first"
			}
			about := view.Name(persona.Agent).Add(styled.Faint, sample).Add(styled.Plain, "\n"+persona.Description)
			content = append(content, view.Wrapped(nil), view.Wrapped(about), traitTable(persona.Traits, persona.Weeks))
		}
		p.list(content, "A personality is measured from what an agent does, and none has worked in this workspace yet.")
	})
}

func (d *dashboard) showLessons(query string) {
	p := d.pick(title("lessons"), "read", nil)
	p.wide, p.empty = true, "No lesson. One is learned when a command fails and another then works."
	p.pasted(query)
	var load func()
	load = func() {
		fillLater(p, with(d.Client.Lessons, d.mindQuery(0)), func(lessons []client.Lesson) (items []item) {
			for _, lesson := range lessons {
				record := fmt.Sprintf("Given in %s: it helped in %d, and failed in %d. %s",
					display.Count(lesson.Given, "session"), lesson.Helped, lesson.Failed, lesson.Retired)
				remove := func() { fetch(d, with(d.Client.DeleteLesson, lesson.ID), func(client.Lesson) { load() }) }
				row := item{
					label: styled.Of(styled.Plain, text.OneLine(lesson.Text, 300)),
					aside: display.Ago(time.Since(lesson.Time)), detail: record + "\n" + lesson.Text,
					choose: func() { d.showPage("Lesson "+lesson.ID, nil, "").prose(lesson.Text+"\n\n"+record, styled.Plain) },
					keys:   []binding{{"Ctrl+X", "delete", remove}},
				}
				if lesson.Retired != "" {
					row.aside = "retired"
				}
				items = append(items, row)
			}
			return items
		})
	}
	load()
}
