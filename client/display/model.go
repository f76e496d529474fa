package display

import (
	"fmt"
	"time"

	"github.com/kamaji/kamaji/events"
)

// ModelInUse is the model that works in the open turn, which may be a fallback. Otherwise it is the one given.
func (a *Agent) ModelInUse(otherwise string) string {
	if a.Open && a.Model != "" && a.Settings.Model != a.Model && len(a.Settings.Fallback) > 0 {
		return a.Model
	}
	return otherwise
}

func waitNote(wait events.ModelAwaited, now time.Time) string {
	return fmt.Sprintf("waiting %s, until %s, for the limit on %s to reset: %s",
		Elapsed(wait.Until.Sub(now).Round(time.Second)), Clock(wait.Until, now), wait.Model, wait.Cause)
}

func waitingUntil(end, now time.Time) string {
	return "waiting until " + Clock(end, now) + " for a limit to reset"
}

// Clock formats a local time, with its date unless that is today's.
func Clock(at, now time.Time) string {
	at = at.Local()
	if at.Format(time.DateOnly) == now.Local().Format(time.DateOnly) {
		return at.Format("15:04 MST")
	}
	return at.Format("2 Jan 15:04 MST")
}

func switchNote(change events.ModelSwitched) string {
	switch {
	case change.Problem != "":
		return fmt.Sprintf("cannot switch to %s: %s", change.Model, change.Problem)
	case change.Cause == "":
		return fmt.Sprintf("trying %s again, in place of %s", change.Model, change.From)
	}
	return fmt.Sprintf("%s takes over from %s: %s", change.Model, change.From, change.Cause)
}
