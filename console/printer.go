// Package console is the front end that has no dashboard: it prints events as
// lines, and asks questions on the terminal.
package console

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// Detail is how much a [Printer] shows.
type Detail int

// The levels of detail.
const (
	// Progress leaves out the prompt and the final answer, which the user has
	// typed and will be given.
	Progress Detail = iota
	// Conversation is all that was said and done, with the start of each result.
	Conversation
)

const (
	resultLines = 8
	lineLength  = 200
)

// Printer writes a tree's events as text. Nothing in an event can act on the terminal.
type Printer struct {
	Out    io.Writer
	Detail Detail

	margins map[string]string
}

// Print writes what there is to show of an event.
func (p *Printer) Print(event events.Event) {
	if start, ok := event.Data.(events.SessionStarted); ok && start.Parent != "" {
		if p.margins == nil {
			p.margins = map[string]string{}
		}
		// Children work side by side, so each line says whose it is.
		p.margins[event.Session] = fmt.Sprintf("%s%s %s │ ", p.margins[start.Parent], text.OneLine(event.Agent, lineLength), text.Head(event.Session, 4))
	}
	var out strings.Builder
	for line := range strings.Lines(text.Clean(p.describe(event))) {
		out.WriteString(p.margins[event.Session] + strings.TrimSuffix(line, "\n") + "\n")
	}
	if out.Len() > 0 {
		_, _ = io.WriteString(p.Out, out.String())
	}
}

func (p *Printer) describe(event events.Event) string {
	whole := p.Detail == Conversation
	switch data := event.Data.(type) {
	case events.UserMessage:
		if whole {
			return prefixed("> ", data.Text)
		}
	case events.ModelReplied:
		if said := strings.TrimSpace(data.Text); said != "" && (whole || len(data.Calls) > 0) {
			return event.Agent + ": " + said
		}
	case events.TurnStarted:
		var notes string
		if data.Mentioned {
			notes = fmt.Sprintf("[switched to %s, whom the prompt names]\n", event.Agent)
		}
		if data.KeptProfile {
			notes += fmt.Sprintf("[the session keeps its profile, %s; --profile gives it another]", data.Settings.Rights.Profile)
		}
		return notes
	case events.ToolStarted:
		return "• " + data.Title
	case events.PlanSet:
		return prefixed("    ", events.WordPlan(data.Steps))
	case events.PermissionDecided:
		if whole && data.By == events.ByUser {
			return fmt.Sprintf("? %s: %s, by %s", data.Tool, data.Decision, cmp.Or(data.User, "the user"))
		}
	case events.ToolFinished:
		return describeResult(data, whole)
	case events.TurnFinished:
		if whole && data.Reason != events.ReasonDone {
			return fmt.Sprintf("[%s] %s", data.Reason, data.Message)
		}
	default:
		if note := Note(data); note != "" {
			return "[" + note + "]"
		}
	}
	return ""
}

// Note words an event that is neither a message nor a call, if a user would want
// to know of it.
func Note(data events.Payload) string {
	switch data := data.(type) {
	case events.ModelFailed:
		switch {
		case data.RetryInMS > 0:
			wait := (time.Duration(data.RetryInMS) * time.Millisecond).Round(100 * time.Millisecond)
			return fmt.Sprintf("attempt %d failed: %s; trying again in %s", data.Attempt, data.Message, wait)
		case data.Kind == events.FailureOverflow:
			return "the conversation overflowed the model's window"
		}
	case events.ContextCompacted:
		return "compacted the conversation; the ledger keeps all of it"
	case events.LessonLearned:
		return "learned: " + text.OneLine(data.Text, lineLength)
	case events.LessonsRecalled:
		return "recalled " + Count(len(data.Lessons), "lesson") + "; `kamaji consciousness lessons` lists them"
	case events.AgentNotified:
		if data.Reason == events.LessonNotes {
			break
		}
		if data.Reason == events.CheckFailed {
			return "the check did not pass; sent back to the agent"
		}
		return "told the agent: " + text.OneLine(data.Text, lineLength)
	case events.ProfileChanged:
		return "the profile is now " + data.Profile
	case events.TurnResumed:
		return "resumed"
	case events.WorkerAwaited:
		return "waiting for a worker; run `kamaji worker` in " + data.Workspace
	case events.WorkerFound:
		return "a worker has come"
	case events.SessionForked:
		return fmt.Sprintf("forked from session %s at event %d", text.Head(data.From, 8), data.At)
	case events.WorkflowStarted:
		return fmt.Sprintf("workflow %s, %s", data.Name, Count(len(data.Steps), "step"))
	case events.ToolRequested:
		switch data.Purpose {
		case events.ForCheck:
			return "running the check"
		case events.ForOriginalCheck:
			return "the turn changed the check; running it as it was before"
		case events.ForJobs:
			return "a command is still running"
		case events.ForStep:
			return "step " + data.Step
		}
	}
	return ""
}

func describeResult(result events.ToolFinished, whole bool) string {
	var heading string
	if result.Status != events.StatusOK {
		heading = fmt.Sprintf("✗ %s (%s)", text.OneLine(result.Tool, lineLength), result.Status)
	}
	switch {
	case whole && result.Diff != "":
		return prefixed("    ", result.Diff)
	case whole:
		return strings.TrimPrefix(heading+"\n"+prefixed("    ", firstLines(result.Output)), "\n")
	case heading != "":
		return heading + ": " + text.OneLine(result.Output, lineLength)
	}
	return ""
}

func firstLines(output string) string {
	lines := strings.Split(strings.TrimRight(output, "\n"), "\n")
	if left := len(lines) - resultLines; left > 1 {
		lines = append(lines[:resultLines], fmt.Sprintf("… %d more lines", left))
	}
	for i, line := range lines {
		lines[i] = text.Head(line, lineLength)
	}
	return strings.Join(lines, "\n")
}

func prefixed(prefix, block string) string {
	var out strings.Builder
	for line := range strings.Lines(block) {
		out.WriteString(prefix + line)
	}
	return out.String()
}

// Count words a number of things whose plural ends in s.
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
