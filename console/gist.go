package console

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

const gistLength = 120

// Gist words any event on one clean line.
func Gist(event events.Event) string { return text.OneLine(gist(event), gistLength) }

func gist(event events.Event) string {
	switch data := event.Data.(type) {
	case events.SessionStarted:
		return data.Workspace
	case events.TurnStarted:
		return fmt.Sprintf("%s %s, profile %s", data.Goal, data.Settings.Model, data.Settings.Rights.Profile)
	case events.ContextSet:
		return fmt.Sprintf("%s, window %d, %s", data.Model, data.Window, Count(len(data.Tools), "tool"))
	case events.UserMessage:
		return data.Text
	case events.ModelReplied:
		return callNames(data.Calls) + data.Text
	case events.ModelFailed:
		return data.Message
	case events.ToolRequested:
		return callNames(data.Calls)
	case events.PermissionRequested:
		return data.Title
	case events.PermissionDecided:
		return fmt.Sprintf("%s: %s by %s %s", data.Tool, data.Decision, cmp.Or(data.User, string(data.By)), data.Rule)
	case events.PlanSet:
		return Count(len(data.Steps), "step")
	case events.ToolStarted:
		return data.Title
	case events.ToolFinished:
		return fmt.Sprintf("%s %s: %s", data.Tool, data.Status, text.Head(data.Output, 4*gistLength))
	case events.TurnFinished:
		return strings.TrimSuffix(fmt.Sprintf("%s: %s", data.Reason, data.Message), ": ")
	}
	return cmp.Or(Note(event.Data), strings.TrimPrefix(string(event.RawData()), "{}"))
}

func callNames(calls []events.Call) string {
	var names string
	for _, call := range calls {
		names += "[" + call.Name + "] "
	}
	return names
}
