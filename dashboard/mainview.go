package dashboard

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/gdamore/tcell/v2"
	"github.com/rivo/tview"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	sidebarWidth = 30
	wideTerminal = 100 // columns, from which the sidebar is shown unasked
)

// Draw implements [tview.Primitive].
func (d *dashboard) Draw(screen tcell.Screen) {
	if d.screen.skip {
		return
	}
	d.now = time.Now()
	d.updateDialog()
	var whole canvas
	whole.screen, whole.surface = screen, d.theme.terminal
	whole.x, whole.y, whole.width, whole.height = d.GetRect()
	body, foot := whole.rows(-1)
	if d.chat != nil {
		mainView{d}.draw(body)
		d.setWindowTitle()
	}
	for _, l := range d.layers {
		l.draw(body)
	}
	if d.dialog != nil {
		d.dialog.draw(body)
	}
	foot = foot.inset(1, 0)
	if d.statusMessage != nil {
		foot.line(0, d.statusMessage.Cut(foot.width))
	} else {
		foot.line(0, hints(d.top().bindings(), foot.width))
	}
}

// mainView is the view under all others: the conversation, the composer and the status.
type mainView struct{ *dashboard }

func (r mainView) draw(c canvas) {
	head, c := c.rows(1)
	r.drawHeading(head.inset(1, 0))
	c = r.drawBanner(c, strings.TrimSpace(r.Banner+"\n"+strings.Join(r.info.warnings, "\n")))
	if others := r.otherTasks(c.width - 2); others != nil {
		head, c = c.rows(1)
		head.inset(1, 0).line(0, others)
	}
	c, status := c.rows(-1)
	status.inset(1, 0).line(0, r.status(status.width-2))
	c, entry := c.rows(-r.composer.height(c.width-4, c.height/3) - 2)
	if r.sidebarShown() {
		var side canvas
		c, side = c.columns(-sidebarWidth)
		r.drawSidebar(side.divider())
	}
	r.drawConversation(c)
	entry.rule(0, r.activity(), r.recipient())
	entry.rule(entry.height-1, r.waiting(), nil)
	r.composer.field.SetPlaceholder(tview.Escape(r.placeholder()))
	entry.inset(1, 1).field("❯ ", r.composer.field)
	r.drawSuggestions(c)
}

// drawBanner returns what is left below it.
func (d *dashboard) drawBanner(c canvas, banner string) canvas {
	if banner == "" {
		return c
	}
	lines := styled.Wrap(styled.Of(styled.Warn, banner), c.width-2)
	head, c := c.rows(min(len(lines), c.height/3))
	head.inset(1, 0).lines(lines)
	return c
}

func (d *dashboard) sidebarShown() bool {
	if d.sidebar != nil {
		return *d.sidebar
	}
	_, _, width, _ := d.GetRect()
	return width >= wideTerminal
}

func (r mainView) drawHeading(c canvas) {
	left := styled.Of(styled.Accent|styled.Bold, "🔥 Kamaji").Add(styled.Faint, "  "+text.OneLine(r.chat.title(), c.width+2))
	if shown := r.chat.shown; shown != r.chat.tree.Root {
		left = styled.Join(left[:1], styled.Of(styled.Faint, "  ›  "), view.Name(shown.Name)).Add(styled.Faint,
			"  "+text.OneLine(shown.Task, c.width+2))
	}
	c.line(0, styled.Spread(left, styled.Of(styled.Faint, "  "+r.shortWorkspace()).Cut(c.width/2), c.width))
}

func (d *dashboard) shortWorkspace() string {
	place := d.Config.Workspace
	if rest, ok := strings.CutPrefix(place, d.Config.Getenv("HOME")+"/"); ok && d.Config.Getenv("HOME") != "" {
		place = "~/" + rest
	}
	if len(place) > 32 {
		return "…/" + filepath.Base(place)
	}
	return place
}

func (r mainView) drawConversation(c canvas) {
	_, c = c.rows(1)
	c = c.inset(1, 0)
	var content view.Blocks = r.conversation()
	if content.Len() == 0 && r.chat.session.Events <= r.chat.tree.Root.Seq {
		r.chat.window = view.Window{}
		c.lines(r.welcome(c.width))
		return
	}
	r.chat.drawn, r.chat.window = c.area, c.scrolled(&r.chat.scroll, content)
}

// activity formats what is going on.
func (r mainView) activity() styled.Line {
	agent := r.chat.shown
	switch {
	case r.postponed != nil:
		return styled.Of(styled.Warn|styled.Bold, "a question waits for you; Esc goes back to it")
	case r.chat.stopCommand != nil:
		return r.spinner().Add(styled.Plain, "your command is running")
	case r.chat.turn != nil && r.dialog != nil:
		return styled.Of(styled.Warn, "waiting for you")
	case r.chat.turn != nil && r.chat.tree.Turn == nil:
		return r.spinner().Add(styled.Plain, "starting")
	case r.chat.turn != nil:
		return r.spinner().Add(styled.Faint, display.Elapsed(r.now.Sub(r.chat.turn.started))+" ").Add(styled.Plain, agent.Doing())
	case r.chat.damaged:
		return styled.Of(styled.Warn, "this session is damaged; /fork continues from what is intact")
	case !agent.Open || r.chat.tree.Root.Seq < r.chat.summary().Events:
		return r.taskState()
	case r.chat.session.Status == client.Running || r.chat.session.Status == client.Waiting:
		return styled.Of(styled.Faint, "in another process: "+agent.Doing())
	}
	return styled.Of(styled.Warn, "this turn is unfinished; /resume finishes it")
}

func (r mainView) recipient() styled.Line {
	if r.chat.window.Below {
		return styled.Of(styled.Warn, "↓ more below (PgDn)")
	}
	if r.chat.shown != r.chat.tree.Root {
		return view.Name(r.chat.shown.Name)
	}
	agent, _ := r.nextTurnSettings()
	return view.Name(agent)
}

// waiting formats what will go with or as the next message.
func (r mainView) waiting() (line styled.Line) {
	for _, image := range r.composer.images {
		line = line.Add(styled.Info, "image: "+image.Name+" ")
	}
	if queued := r.chat.queued; len(queued) > 0 {
		line = line.Add(styled.Warn, display.Count(len(queued), "message")+" queued (↑ edits): ").
			Add(styled.Plain, text.OneLine(queued[0].Text, 200))
	} else if strings.HasPrefix(r.composer.field.GetText(), "!") {
		line = line.Add(styled.Warn, "your own command: no approval, no sandbox; the agent sees the output")
	}
	return line
}

func (r mainView) placeholder() string {
	switch {
	case r.chat.turn.steerable():
		return "Type to steer the agent at its next step"
	case r.chat.plansFirst():
		return "Say what to plan.  /plan lets the agent act with no plan"
	case r.chat.turn == nil && r.chat.tree.Root.CutShort() && !r.chat.damaged:
		return "Say what to do, or /resume to go on"
	}
	return "Say what to do.  / commands, @ files and agents, ! your shell"
}

func (r mainView) bindings() []binding {
	page := max(r.chat.drawn.height-2, 1)
	bindings := r.suggestionKeys()
	if r.postponed != nil {
		bindings = append(bindings, binding{"Esc", "back to the question", func() { r.postponed = nil }})
	}
	switch {
	case r.chat.shown != r.chat.tree.Root:
		bindings = append(bindings, binding{"Esc", "back", func() { r.chat.show(r.chat.tree.Root) }},
			binding{"Enter", "message this agent", r.submit})
	case r.chat.stopCommand != nil:
		bindings = append(bindings, binding{"Esc", "stop your command", r.chat.stopCommand}, binding{"Enter", "send", r.submit})
	case r.chat.turn != nil:
		bindings = append(bindings, binding{"Esc", "interrupt", r.chat.interrupt}, binding{"Enter", "steer", r.submit})
	default:
		bindings = append(bindings, binding{"Enter", "send", r.submit}, binding{"Esc", "", r.escape})
	}
	queue := binding{"Alt+Q Alt+q Ctrl+Enter", "", r.queueDraft}
	if r.composer.empty() {
		bindings = append(bindings, r.hintedShortcuts()...)
	} else if r.chat.turn != nil {
		queue.hint = "send after the turn"
	}
	bindings = append(bindings, queue)
	return append(bindings, slices.Concat(r.composerKeys(), []binding{
		{"PgUp", "", func() { r.chat.scroll.By(-page) }},
		{"PgDn", "", func() { r.chat.scroll.By(page) }},
		{"Ctrl+Home", "", r.chat.scroll.Home},
		{"Ctrl+End", "", r.chat.scroll.End},
	})...)
}

func (r mainView) typed(event *tcell.EventKey) {
	r.composer.field.InputHandler()(event, nil)
	r.suggest()
}

func (r mainView) pasted(pasted string) {
	r.composer.insert(pasted)
	r.suggest()
}

func (r mainView) wheel(rows int) { r.chat.scroll.By(rows) }

// click expands or collapses an entry.
func (r mainView) click(x, y int) {
	rows, shown := r.chat.window.Rows, r.conversation()
	if row := y - r.chat.drawn.y; r.chat.drawn.holds(x, y) && row < len(rows) && rows[row].Block < shown.Len() {
		shown.Layouts.Toggle(shown.Entry(rows[row].Block))
		r.chat.scroll.Reveal(rows[row].Block)
	}
}

// submit sends the draft, or runs it if it is a command.
func (d *dashboard) submit() {
	draft := d.composer.text()
	if strings.TrimSpace(draft) == "" {
		return
	}
	if line, own := strings.CutPrefix(draft, "!"); own {
		d.submitCommand(strings.TrimSpace(line))
		return
	}
	if chosen, argument, found := d.builtIn(draft); found {
		d.composer.take()
		chosen.run(d, argument)
	} else if d.sendable(draft) {
		d.composer.take()
		d.chat.send(draft)
	}
}
