package dashboard

import (
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/internal/text"
)

// previewDelay avoids reading every task that a held arrow key passes.
const previewDelay = 80 * time.Millisecond

// preview shows one task at a time: its facts, its changed files and its conversation, live.
type preview struct {
	session string
	due     time.Time // when to start reading it
	feed    *feed
	scroll  view.Scroll
}

func (p *preview) stop() {
	if p.feed != nil {
		p.feed.stop()
	}
}

func (p *preview) draw(d *dashboard, c canvas, task client.Task) {
	if p.session != task.ID {
		p.stop()
		*p = preview{session: task.ID, due: d.now.Add(previewDelay), scroll: view.Scroll{Sticky: true}}
	}
	head, c := c.rows(1)
	facts := dotted(view.Name(task.Agent), styled.Of(styled.Faint, task.Model), styled.Of(styled.Faint, display.ShortID(task.ID)))
	head.rule(0, styled.Of(styled.Bold, task.Title), facts.Cut(c.width/2))
	c = c.inset(1, 0)
	if detail := display.TaskDetail(d.tasks.Board, task); detail != "" && task.State != client.TaskWorking {
		lines := styled.Wrap(styled.Of(stateStyle(task.State), detail), c.width)
		head, c = c.rows(min(len(lines), 2))
		head.lines(lines)
	}
	switch {
	case len(task.Files) == 0:
	case c.width >= wideTerminal:
		var side canvas
		c, side = c.columns(-sidebarWidth - 6)
		side = side.inset(1, 0).divider()
		for _, s := range shortened([]section{changedFiles(task.Files, side.width, side.height)}, side.height) {
			side.lines(append([]styled.Line{styled.Of(styled.Accent|styled.Bold, s.title)}, s.lines...))
		}
	default:
		head, c = c.rows(1)
		names := strings.Join(task.Files[:min(len(task.Files), c.width)], ", ")
		head.line(0, styled.Of(styled.Faint, "Changed: ").Add(styled.Plain, text.OneLine(names, c.width)).Cut(c.width))
	}
	if p.feed == nil && d.now.Before(p.due) {
		d.redrawAt(p.due)
		return
	}
	if p.feed == nil {
		p.feed = new(d.newFeed(task.Summary, func(client.Update) {}))
	}
	shown := view.Conversation{Agent: p.feed.tree.Root, Layouts: p.feed.layouts}
	if task.Live() {
		shown.Now = d.now
	}
	c.scrolled(&p.scroll, shown)
}
