// Package transcript words a session as Markdown, for people to read.
package transcript

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	maxOutput  = 4 << 10
	lineLength = 300
)

// Markdown returns the blocks that stand for an event, which for many is none.
// Nothing that a user, a model or a tool wrote can add HTML, an image or a link
// target to the page, or pass for one of the transcript's own headings.
func Markdown(event events.Event) string {
	switch data := event.Data.(type) {
	case events.SessionStarted:
		return opening(event, data)
	case events.UserMessage:
		return "## Prompt\n\n" + prose(data.Text) + images(data.Images)
	case events.ModelReplied:
		if strings.TrimSpace(data.Text) != "" {
			return "## " + code(event.Agent) + "\n\n" + prose(data.Text)
		}
	case events.ToolStarted:
		if command := data.Effects.Command; command != "" {
			return "**Runs**\n\n" + fenced("sh", command)
		}
	case events.PermissionDecided:
		if data.By == events.ByUser {
			return fmt.Sprintf("*The user answered %s to %s.*\n\n", code(string(data.Decision)), code(data.Tool))
		}
	case events.ToolFinished:
		return result(data)
	case events.ContextCompacted:
		return "*The conversation was compacted to this.*\n\n" + prose(data.Text)
	case events.FilesUndone:
		return "*The user undid the changes to files.*\n\n"
	case events.FilesRedone:
		return "*The user put the undone changes back.*\n\n"
	case events.SessionForked:
		return fmt.Sprintf("*Forked here from session %s, at event %d.*\n\n", code(data.From), data.At)
	case events.TurnFinished:
		if data.Reason != events.ReasonDone {
			return fmt.Sprintf("*The turn ended: %s.*\n\n%s", code(string(data.Reason)), prose(data.Message))
		}
	}
	return ""
}

func opening(event events.Event, start events.SessionStarted) string {
	page := fmt.Sprintf("# Session %s\n\n- Agent: %s\n- Workspace: %s\n- Started: %s\n",
		code(event.Session), code(event.Agent), code(start.Workspace), event.Time.Format("2006-01-02 15:04 MST"))
	if start.Parent != "" {
		page += "- Works for: " + code(start.Parent) + "\n"
	}
	return page + "\n"
}

func result(finished events.ToolFinished) string {
	title := finished.Title
	if title == "" {
		title = finished.Tool
	}
	page := fmt.Sprintf("**Result** of %s: %s\n\n", code(title), code(string(finished.Status)))
	if finished.Diff != "" {
		return page + fenced("diff", finished.Diff)
	}
	return page + fenced("text", text.Clip(finished.Output, maxOutput)) + images(finished.Images)
}

func images(attached []events.Image) string {
	var page strings.Builder
	for _, image := range attached {
		fmt.Fprintf(&page, "*Image: %s.*\n\n", code(image.Name+" "+image.MediaType))
	}
	return page.String()
}

// prose keeps Markdown as Markdown, in a quotation, which ends whatever it leaves
// open. What might be active there is shown as it was typed.
func prose(written string) string {
	written = strings.TrimSpace(plain(written))
	switch {
	case written == "":
		return ""
	case mayBeActive(written):
		return fenced("markdown", written)
	}
	return "> " + strings.ReplaceAll(written, "\n", "\n> ") + "\n\n"
}

func mayBeActive(written string) bool {
	for _, after := range strings.Split(written, "<")[1:] {
		if after != "" && (unicode.IsLetter(rune(after[0])) || strings.ContainsAny(after[:1], "/!?")) {
			return true
		}
	}
	return strings.Contains(written, "](") || strings.Contains(written, "]:")
}

func plain(written string) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text.Clean(written))
}

func fenced(language, content string) string {
	content = strings.TrimRight(plain(content), "\n")
	if content == "" {
		return ""
	}
	fence := backticks(content, 3)
	return fence + language + "\n" + content + "\n" + fence + "\n\n"
}

func code(content string) string {
	content = text.OneLine(content, lineLength)
	if content == "" || strings.Contains(content, "`") {
		content = " " + content + " "
	}
	return backticks(content, 1) + content + backticks(content, 1)
}

// backticks returns a run of them that is longer than any in content.
func backticks(content string, least int) string {
	for run := range strings.FieldsFuncSeq(content, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
