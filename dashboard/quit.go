package dashboard

import (
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// Exit is what the user left behind.
type Exit struct {
	Session string // empty if nothing was recorded in the open one
	Draft   string // messages and comments that were typed and not sent
	// Notes say which turns were interrupted, and which go on in other processes.
	Notes []string
}

// leave quits. It asks first if that would interrupt work that is out of sight.
func (d *dashboard) leave(string) {
	var ending []string
	unseen := false
	for _, c := range d.chats {
		if c.turn != nil && !c.turn.Remote {
			ending, unseen = append(ending, "  • "+text.OneLine(c.title(), 60)), unseen || !d.watching(c.session.ID)
		}
	}
	for _, a := range d.tasks.accepting {
		if a.running {
			ending, unseen = append(ending, "  • accepting "+text.OneLine(a.session.Title, 50)), true
		}
	}
	if !unseen {
		d.quit()
		return
	}
	paragraphs := []string{"Quitting interrupts:\n" + strings.Join(ending, "\n"), display.GoesOn(d.tasks.Board)}
	d.confirm("Quit", slices.DeleteFunc(paragraphs, func(p string) bool { return p == "" }), binding{"Ctrl+C y", "quit", d.quit})
}

// exit is called once the screen is gone.
func (d *dashboard) exit() (exit Exit) {
	drafts, elsewhere := []string{}, false
	for _, c := range d.chats {
		c.sendQueued(false)
		elsewhere = elsewhere || c.turn != nil && c.turn.Remote
		if c.turn != nil && !c.turn.Remote && !c.turn.finished() {
			remedy := " (kamaji --session " + display.ShortID(c.session.ID) + ", then /resume)"
			exit.Notes = append(exit.Notes, "Interrupted: "+text.OneLine(c.title(), 50)+remedy)
		}
		drafts = append(drafts, c.composer.text())
	}
	drafts = append(drafts, d.tasks.draft)
	for _, review := range d.tasks.reviews {
		drafts = append(drafts, client.CommentMessage(review.Comments, ""))
	}
	exit.Draft = strings.Join(slices.DeleteFunc(drafts, func(draft string) bool { return draft == "" }), "\n\n")
	if d.chat.tree.Root.Seq > 0 || d.chat.turn != nil && d.chat.turn.Remote {
		exit.Session = d.chat.session.ID
	}
	if d.tasks.starting > 0 { // the board that was last shown lacks it
		ctx, cancel := context.WithTimeout(context.WithoutCancel(d.ctx), quitGrace)
		defer cancel()
		if board, err := d.Client.Tasks(ctx, client.TaskQuery{}); err == nil {
			d.tasks.Board = board
		}
	}
	if goesOn := display.GoesOn(d.tasks.Board); goesOn != "" {
		exit.Notes = append(exit.Notes, goesOn)
	} else if elsewhere {
		exit.Notes = append(exit.Notes, "The turn goes on without the dashboard.")
	}
	return exit
}

// finished reports whether the turn came to its own end.
func (t *turn) finished() bool {
	select {
	case <-t.Done:
		return t.Err == nil && t.Outcome.Reason != events.ReasonCancelled
	default:
		return false
	}
}
