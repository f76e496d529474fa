package dashboard

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	// longTurn is how long a turn runs before the user is taken to be looking elsewhere.
	longTurn = 30 * time.Second
	// unnoticed is how long a dialog waits for a key before the same holds.
	unnoticed = 5 * time.Second
	// notifyGap keeps a burst of questions to one notification.
	notifyGap = 2 * time.Second
)

// notify rings the bell, and asks the terminal for a desktop notification with OSC 9.
func (d *dashboard) notify(news string) {
	if time.Since(d.tasks.notified) < notifyGap {
		return
	}
	d.tasks.notified = time.Now()
	_ = d.screen.Beep()
	if tty, ok := d.screen.Tty(); ok {
		// The prefix matters: some terminals read a message that starts with a number as a command.
		_, _ = io.WriteString(tty, "\x1b]9;Kamaji: "+text.OneLine(news, 200)+"\x1b\\")
	}
}

// notifyIfLong calls the user back to a long turn.
func (c *chat) notifyIfLong(t *turn, news string) {
	if t != nil && time.Since(t.started) > longTurn {
		c.d.notify(c.title() + ": " + news)
	}
}

// notifyIfUnnoticed calls the user to a question of the conversation in sight.
func (g *dialog) notifyIfUnnoticed() {
	if g.noticed || !g.ofChat() {
		return
	}
	long := g.chat.turn != nil && g.now.Sub(g.chat.turn.started) > longTurn
	if due := g.shown.Add(unnoticed); !long && g.now.Before(due) {
		g.redrawAt(due)
		return
	}
	g.noticed = true
	g.notify(g.chat.title() + ": " + display.StateLabel(client.TaskNeedsYou))
}

func (c *chat) title() string { return cmp.Or(c.tree.Title, c.tree.Root.Task) }

// setWindowTitle lets a user who is in another tab see that they are waited for.
func (d *dashboard) setWindowTitle() {
	title := strings.TrimSuffix("Kamaji: "+text.OneLine(d.chat.title(), 40), ": ")
	title = strings.ReplaceAll(title, "$<", "$ <") // tcell would take it for a delay, and sleep
	switch waiting := len(d.questions()); {
	case waiting > 1:
		title = fmt.Sprintf("(%d?) %s", waiting, title)
	case waiting == 1 || d.dialog != nil || d.postponed != nil:
		title = "(?) " + title
	}
	if title != d.windowTitle {
		d.windowTitle = title
		d.screen.SetTitle(title)
	}
}
