package dashboard

import (
	"testing"

	"github.com/kamaji/kamaji/models/scripted"
)

func TestTheUsersOwnCommandsAreCompletedAndSent(t *testing.T) {
	t.Parallel()
	r := open(t, scripted.Say("Done."))
	r.Site.Put(".claude/commands/triage.md", "---\ndescription: Sort a ticket\nargument-hint: [ticket]\n---\nSort $ARGUMENTS.")
	r.Site.Put(".claude/commands/review.md", "Review it.")
	r.Site.Put(".claude/commands/undo.md", "Not the built-in one.")
	r.write("/tri")
	r.see("[ticket]  Sort a ticket")
	r.press("Enter")
	r.send("12")
	r.idle(1)
	r.send("/review")
	r.idle(2)
	r.write("/undo")
	r.see("/project:undo", "Undo the last turn")
	equal(t, "the messages", prompts(r.recorded()), []string{"/triage 12", "/review "})
}
