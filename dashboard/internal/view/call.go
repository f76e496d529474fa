package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

// How many rows of a call are shown.
const (
	titleLength  = 400
	liveRows     = 5
	failureRows  = 3
	diffRows     = 12
	expandedRows = 300
)

func callLines(c *display.Call, width int, expanded bool, now time.Time) []styled.Line {
	mark, remark := callState(c, now)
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
		remark = progressOf(c.Steps)
		if expanded {
			body = PlanLines(c.Steps, inner, true)
		}
	case c.Child != nil && !c.Failed() && !expanded:
		if diff := styled.ParseDiff(c.Child.Edits()); diff.Len() > 0 {
			remark, body = diff.Stat(), first(diff.Tight(), inner, diffRows)
		}
	case expanded:
		body = first(Plain(c.Result.Output, styled.Plain), inner, expandedRows)
	case c.Result.ExitCode != nil && c.Failed():
		body = last(c.Result.Output, inner, failureRows)
	case c.Failed():
		body = first(Prose(c.Result.Output, styled.Faint), inner, failureRows)
	case c.Direct || c.Plan.Tool == protocol.ToolQuestion:
		body = first(Prose(c.Result.Output, styled.Plain), inner, diffRows)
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
	return styled.Hang(styled.Of(styled.Accent, "$ "), styled.Spaces(2), styled.Fold(styled.Highlight(text.Visible(command), "sh"), width-2))
}

func rows(collapsed int, expanded bool) int {
	if expanded {
		return expandedRows
	}
	return collapsed
}

// callState returns what goes before the title, and what goes after.
func callState(c *display.Call, now time.Time) (mark, remark styled.Line) {
	switch result := c.Result; {
	case result == nil && c.Asking:
		return styled.Of(styled.Warn, "? "), styled.Of(styled.Warn, "needs approval")
	case result == nil && (c.Started.IsZero() || now.IsZero()):
		return styled.Of(styled.Faint, "○ "), nil
	case result == nil:
		return styled.Of(styled.Accent, Spinner(now)+" "), styled.Of(styled.Faint, Elapsed(now.Sub(c.Started)))
	case result.Status == events.StatusDenied:
		return styled.Of(styled.Warn, "⊘ "), styled.Of(styled.Warn, "denied")
	case result.Status == events.StatusUnknown:
		return styled.Of(styled.Warn, "? "), styled.Of(styled.Warn, "outcome unknown")
	case result.ExitCode != nil && *result.ExitCode != 0:
		return styled.Of(styled.Bad, "✗ "), styled.Of(styled.Bad, fmt.Sprintf("exit %d", *result.ExitCode))
	case c.Failed():
		return styled.Of(styled.Bad, "✗ "), styled.Of(styled.Bad, "failed")
	}
	var facts []string
	if lines := strings.Count(strings.TrimSpace(c.Result.Output), "\n") + 1; lines > 1 {
		facts = append(facts, console.Count(lines, "line"))
	}
	if took := time.Duration(c.Result.DurationMS) * time.Millisecond; took >= time.Second {
		facts = append(facts, Elapsed(took))
	}
	return styled.Of(styled.Good, "✓ "), styled.Of(styled.Faint, strings.Join(facts, " · "))
}

func callProgress(c *display.Call, width int, expanded bool) []styled.Line {
	switch {
	case c.Child != nil:
		return []styled.Line{Name(c.Child.Name).Add(styled.Faint, " · "+c.Child.Doing()).Cut(width)}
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
			return append(lines[:limit], styled.Of(styled.Faint, "… "+console.Count(left, "more line")))
		}
	}
	return lines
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
