package display

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// Count formats a number of things whose plural ends in s.
func Count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// ShortID is enough of a session's id to name it in a command.
func ShortID(id string) string { return text.Head(id, 8) }

// Elapsed formats a duration in whole seconds.
func Elapsed(d time.Duration) string { return max(d, 0).Truncate(time.Second).String() }

// Ago formats how long ago something was.
func Ago(d time.Duration) string {
	switch {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%dm ago", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh ago", d/time.Hour)
	}
	return fmt.Sprintf("%dd ago", d/(24*time.Hour))
}

// IndentJSON returns text that is not JSON as it is.
func IndentJSON(raw json.RawMessage) string {
	var out bytes.Buffer
	if json.Indent(&out, raw, "", "  ") != nil {
		return string(raw)
	}
	return out.String()
}

// Progress formats how far a plan has come, and its current step.
func Progress(plan []events.PlanStep) string {
	done, doing := 0, ""
	for _, step := range plan {
		if step.State == events.StepDone {
			done++
		} else if step.State == events.StepDoing && doing == "" {
			doing = " · " + text.OneLine(step.Text, 40)
		}
	}
	return fmt.Sprintf("%d of %d done%s", done, len(plan), doing)
}

// UndoCaveats lists, as clean sentences, what an undo cannot take back.
func UndoCaveats(report client.UndoReport) (caveats []string) {
	if len(report.Hosts) > 0 {
		caveats = append(caveats, "What was sent to "+text.OneLine(strings.Join(report.Hosts, ", "), lineLength)+" cannot be taken back.")
	}
	if report.Commands > 0 {
		caveats = append(caveats, Count(report.Commands, "command")+" ran. Any effect outside the workspace or on the network stays.")
	}
	if report.InCopy {
		caveats = append(caveats, "These files are in the task's private copy, and not in your workspace.")
	}
	if report.Reopened {
		caveats = append(caveats, "The task waits for review again.")
	}
	if report.Branch != "" {
		caveats = append(caveats, "The branch "+text.OneLine(report.Branch, lineLength)+" stays; `git branch -D` deletes it.")
	}
	if report.Head != nil && !report.InCopy { // its command would be run in the user's own repository
		caveats = append(caveats, text.Clean(report.Head.String()))
	}
	return caveats
}
