package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

func (d *dashboard) forkHere(event string) {
	session := d.chat.summary()
	at, err := strconv.ParseUint(cmp.Or(event, strconv.FormatUint(session.Events, 10)), 10, 64)
	switch {
	case err != nil:
		d.setStatus("/fork takes the number of an event, as the timeline shows it, or nothing for the last.")
	case session.Events == 0:
		d.setStatus("There is nothing to fork yet.")
	default:
		d.fork(session.ID, at)
	}
}

// fork goes on in the new session if it can, and else says how to.
func (d *dashboard) fork(id string, at uint64) {
	work := func(ctx context.Context) (client.Summary, error) {
		fork, err := d.Client.Fork(ctx, id, &at, "")
		if err != nil {
			return client.Summary{}, err
		}
		return d.Client.Find(ctx, fork.Session)
	}
	fetch(d, work, func(fork client.Summary) {
		if d.chat != nil && fork.Workspace == d.Config.Workspace {
			d.closeAll()
			d.open(fork)
			return
		}
		command := "kamaji --session " + display.ShortID(fork.ID)
		d.showPage(title("fork"), view.Prose(fmt.Sprintf("Forked at event %d. To continue from there, run this in %s:\n\n%s",
			at, fork.Workspace, command), styled.Plain), command)
	})
}
