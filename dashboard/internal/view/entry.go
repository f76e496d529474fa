package view

import (
	"cmp"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	promptRows  = 12
	thoughtRows = 3
)

// Layouts remembers how one tree's entries are laid out. The zero Layouts is ready to use.
type Layouts struct {
	entries map[*display.Entry]*layout
	draft   *display.Entry // that stream has the start of
	stream  styled.Stream
}

type layout struct {
	toggled bool
	lines   []styled.Line
	form    shape
}

// of keeps nothing for a draft, which the event that ends it replaces.
func (l *Layouts) of(e *display.Entry) *layout {
	if l.entries == nil {
		l.entries = map[*display.Entry]*layout{}
	}
	found := cmp.Or(l.entries[e], &layout{})
	if !e.IsDraft() {
		l.entries[e] = found
	}
	return found
}

// Toggle makes an entry the opposite of the others, expanded or collapsed, or
// like them again.
func (l *Layouts) Toggle(e *display.Entry) {
	laid := l.of(e)
	laid.toggled = !laid.toggled
}

// shape is all that an entry's layout depends on, beside the entry.
type shape struct {
	width    int
	expanded bool
	signed   bool // it begins with the agent's name
	spaced   bool
}

// Conversation is an agent's entries as blocks. Only those on the screen are
// ever laid out, so its length costs nothing.
type Conversation struct {
	Agent    *display.Agent
	Layouts  *Layouts
	From     int // the entries before it are hidden
	Expanded bool
	Now      time.Time // zero when nothing is running
}

// Len implements [Blocks].
func (c Conversation) Len() int { return len(c.Agent.Entries) - c.From + len(c.Agent.Drafts) }

// Entry returns the entry that a block shows.
func (c Conversation) Entry(i int) *display.Entry {
	i += c.From
	if i < len(c.Agent.Entries) {
		return c.Agent.Entries[i]
	}
	return c.Agent.Drafts[i-len(c.Agent.Entries)]
}

// Block implements [Blocks].
func (c Conversation) Block(i, width int) []styled.Line {
	e := c.Entry(i)
	laid := c.Layouts.of(e)
	form := shape{width: width, expanded: c.Expanded != laid.toggled, signed: e.ByAgent()}
	if i > 0 {
		before := c.Entry(i - 1)
		form.signed = form.signed && !before.ByAgent()
		form.spaced = e.Kind != display.ToolCall || before.Kind != display.ToolCall && (!e.Call.Direct || e.Call.ByUser())
	}
	if laid.lines != nil && laid.form == form {
		return laid.lines
	}
	lines := make([]styled.Line, 0, 2)
	if form.spaced {
		lines = append(lines, nil)
	}
	if form.signed {
		lines = append(lines, Name(cmp.Or(e.Agent, c.Agent.Name)))
	}
	lines = append(lines, c.body(e, form)...)
	if e.Final() {
		laid.lines, laid.form = lines, form
	}
	return lines
}

func (c Conversation) body(e *display.Entry, form shape) []styled.Line {
	switch e.Kind {
	case display.Prompt:
		return prompt(e, form)
	case display.Reply:
		return c.reply(e, form.width)
	case display.Thought:
		return thought(e, form)
	case display.ToolCall:
		return callLines(e.Call, form.width, form.expanded, c.Now)
	case display.Problem:
		return styled.Labelled(styled.Of(styled.Bad, "✗ "), styled.Of(styled.Bad, e.Text), form.width)
	}
	note := e.Text
	if form.expanded && e.Detail != "" {
		note += ":\n" + strings.TrimSpace(e.Detail)
	}
	return styled.Labelled(styled.Of(styled.Faint, "· "), styled.Of(styled.Faint, note), form.width)
}

func prompt(e *display.Entry, form shape) []styled.Line {
	style := styled.Bold
	if e.Withdrawn {
		style = styled.Faint | styled.Strike
	}
	lines := first(Prose(e.Text, style), form.width-2, rows(promptRows, form.expanded))
	for _, image := range e.Images {
		lines = append(lines, styled.Of(styled.Info, "image: "+image.Name).Cut(form.width-2))
	}
	if e.Undelivered {
		lines = append(lines, styled.Of(styled.Faint|styled.Italic, "steers the agent at its next step"))
	}
	bar := styled.Of(styled.Accent, "┃ ")
	if e.Withdrawn {
		bar = styled.Of(styled.Faint, "┃ ")
	}
	return styled.Hang(bar, bar, lines)
}

func (c Conversation) reply(e *display.Entry, width int) []styled.Line {
	if cmp.Or(e.Agent, c.Agent.Name) != gradientAgent {
		return c.Layouts.markdown(e, width)
	}
	lines := c.Layouts.markdown(e, width-2)
	barred := make([]styled.Line, len(lines))
	for i, line := range lines {
		// The bar fades down the reply and back, whatever its length.
		step := i % (2*styled.GlowSteps - 2)
		barred[i] = styled.Join(styled.Of(styled.Glow+styled.Style(min(step, 2*styled.GlowSteps-2-step)), "▎ "), line)
	}
	return barred
}

func (l *Layouts) markdown(e *display.Entry, width int) []styled.Line {
	if !e.IsDraft() {
		return styled.Markdown(text.Clean(e.Text), width)
	}
	if l.draft != e {
		l.draft, l.stream = e, styled.Stream{}
	}
	return l.stream.Lines(e.Text, width)
}

func thought(e *display.Entry, form shape) []styled.Line {
	const style = styled.Faint | styled.Italic
	label := styled.Of(styled.Faint, "∴ ")
	if !e.IsDraft() {
		return folded(label, e.Text, style, form)
	}
	lines := styled.Labelled(label, styled.Of(style, text.Tail(strings.TrimSpace(e.Text), 2048)), form.width)
	return lines[max(len(lines)-thoughtRows, 0):]
}

// folded is one row of a text, or all of it when expanded.
func folded(label styled.Line, content string, style styled.Style, form shape) []styled.Line {
	if form.expanded {
		return styled.Labelled(label, styled.Of(style, strings.TrimSpace(content)), form.width)
	}
	return []styled.Line{label.Add(style, text.OneLine(content, titleLength)).Cut(form.width)}
}
