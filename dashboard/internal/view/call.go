package view

import (
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/internal/text"
)

// How many rows of a call are shown.
const (
	titleLength  = 400
	liveRows     = 5
	failureRows  = 3
	diffRows     = 12
	ownRows      = 15 // of the user's own command
	expandedRows = 300
)

func callLines(c *display.Call, width int, expanded bool, now time.Time) []styled.Line {
	state, status := c.Status(!now.IsZero())
	mark, remark := Mark(state), styled.Of(marks[state].style, status)
	switch state {
	case display.Queued:
		remark = nil
	case display.Running:
		mark, remark = styled.Of(styled.Accent, Spinner(now)+" "), styled.Of(styled.Faint, display.Elapsed(now.Sub(c.Started)))
	case display.Done:
		remark = styled.Of(styled.Faint, status)
	}
	var body []styled.Line
	inner := width - 4
	switch {
	case c.Result == nil:
		body = callProgress(c, inner, expanded)
	case c.Result.Diff != "":
		diff := styled.ParseDiff(c.Result.Diff).Untitled()
		if !expanded {
			diff = diff.Tight()
		}
		remark, body = diff.Stat(), first(diff, inner, rows(diffRows, expanded))
	case c.Steps != nil:
		if expanded {
			body = PlanLines(c.Steps, inner, true)
		}
	case c.Child != nil && !c.Failed() && !expanded:
		if diff := styled.ParseDiff(c.Child.Edits()); diff.Len() > 0 {
			remark, body = diff.Stat(), first(diff.Tight(), inner, diffRows)
		}
	case expanded:
		body = first(Plain(c.Result.Output, styled.Plain), inner, expandedRows)
	case c.ByUser():
		body = lastOf(c.Result.Output, inner, ownRows)
	case c.Purpose == events.ForAttachments && !c.Failed():
	case c.Result.ExitCode != nil && c.Failed():
		body = last(c.Result.Output, inner, failureRows)
	case c.Cause() != "":
		body = first(Prose(c.Cause(), styled.Faint), inner, failureRows)
	case c.Failed():
	case c.Direct || c.Plan.Tool == client.ToolQuestion:
		body = first(Prose(c.Result.Output, styled.Plain), inner, diffRows)
	}
	if c.Result != nil && c.Result.Diagnostics != "" {
		body = append(body, first(Prose(c.Result.Diagnostics, styled.Faint), inner, rows(failureRows, expanded))...)
	}
	if command := c.Plan.Effects.Command; expanded && command != "" {
		body = append(Command(command, inner), body...)
	}
	name, subject, _ := strings.Cut(c.Title(), " ")
	remark = remark.Cut(width - len(name) - 5)
	title := styled.Of(styled.Bold, name).Add(styled.Plain, strings.TrimSuffix(" "+subject, " ")).Cut(width - remark.Width() - 4)
	bar := styled.Of(styled.Faint, "  │ ")
	return append([]styled.Line{styled.Join(mark, title, styled.Spaces(2), remark)}, styled.Hang(bar, bar, body)...)
}

// Command lays out a shell command in full, with nothing in it hidden.
func Command(command string, width int) []styled.Line {
	return styled.Hang(styled.Of(styled.Accent, "$ "), styled.Spaces(2),
		styled.Fold(styled.Highlight(text.Visible(command), "sh"), width-2))
}

func rows(collapsed int, expanded bool) int {
	if expanded {
		return expandedRows
	}
	return collapsed
}

var marks = map[display.State]struct {
	symbol string
	style  styled.Style
}{
	display.Queued:      {"○ ", styled.Faint},
	display.Waiting:     {"? ", styled.Warn},
	display.Done:        {"✓ ", styled.Good},
	display.Failed:      {"✗ ", styled.Bad},
	display.Denied:      {"⊘ ", styled.Warn},
	display.Interrupted: {"■ ", styled.Warn},
	display.Unknown:     {"? ", styled.Warn},
}

// Mark goes before a call or an agent that is not running.
func Mark(state display.State) styled.Line { return styled.Of(marks[state].style, marks[state].symbol) }

func callProgress(c *display.Call, width int, expanded bool) []styled.Line {
	switch {
	case c.Child != nil:
		return []styled.Line{Name(c.Child.Name).Add(styled.Faint, " · "+c.Child.Doing()).Cut(width)}
	case c.ByUser():
		return last(c.Output(), width, rows(ownRows, expanded))
	case c.Output() != "":
		return last(c.Output(), width, rows(liveRows, expanded))
	}
	return nil
}

// first lays out the start of something long, and says how much more there is.
func first(content Blocks, width, limit int) (lines []styled.Line) {
	for i := range content.Len() {
		lines = append(lines, content.Block(i, width)...)
		if left := content.Len() - i - 1; len(lines) > limit || len(lines) == limit && left > 1 {
			if len(lines) > limit {
				left++
			}
			return append(lines[:limit], styled.Of(styled.Faint, "… "+display.Count(left, "more line")))
		}
	}
	return lines
}

// lastOf lays out the end of an output in full, and says how much precedes it.
func lastOf(output string, width, limit int) (lines []styled.Line) {
	content := Plain(output, styled.Plain)
	from := content.Len()
	for ; from > 0 && len(lines) < limit; from-- {
		lines = append(content.Block(from-1, width), lines...)
	}
	if from == 0 && len(lines) <= limit {
		return lines
	}
	return append([]styled.Line{styled.Of(styled.Faint, "… Ctrl+O shows what came before")}, lines[len(lines)-limit:]...)
}

// last lays out the end of an output, a line to a row.
func last(output string, width, limit int) (lines []styled.Line) {
	for rest := strings.TrimRight(output, "\n"); rest != "" && len(lines) < limit; {
		start := strings.LastIndexByte(rest, '\n')
		lines = append(lines, styled.Of(styled.Faint, text.Head(rest[start+1:], 8*max(width, 1))).Cut(width))
		rest = rest[:max(start, 0)]
	}
	slices.Reverse(lines)
	return lines
}
