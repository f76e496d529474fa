package dashboard

import (
	"cmp"
	"context"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

// feed is an open session, and the fold of its updates.
type feed struct {
	*client.Session
	tree    *display.Tree
	layouts *view.Layouts
	ctx     context.Context // ends when it is stopped
	stop    context.CancelFunc
}

// follow opens a session, and hands each update to apply on the dashboard's goroutine.
func (d *dashboard) follow(ctx context.Context, session client.Summary, apply func(client.Update)) *client.Session {
	return d.Client.Open(ctx, session, func(update client.Update) {
		d.queue.post(func() {
			if lost, ok := update.(client.Lost); ok {
				d.showError(lost.Err)
			}
			apply(update)
		})
	})
}

// newFeed folds each update, and then passes it to then.
func (d *dashboard) newFeed(session client.Summary, then func(client.Update)) feed {
	f := feed{tree: display.NewTree(session.ID), layouts: &view.Layouts{}}
	f.ctx, f.stop = context.WithCancel(d.ctx)
	f.Session = d.follow(f.ctx, session, func(update client.Update) {
		f.tree.Update(update)
		then(update)
	})
	return f
}

// startTurn runs a turn that ends, or is left, when the feed is stopped.
func (d *dashboard) startTurn(f feed, request client.TurnRequest) *client.Turn {
	turn := f.Start(f.ctx, request)
	d.working.Go(func() { <-turn.Done })
	return turn
}

// chat is the open session, and how it is being looked at.
type chat struct {
	feed
	session  client.Summary // as it was when opened
	shown    *display.Agent
	scroll   view.Scroll
	cleared  int // entries of the root that are out of sight
	expanded bool
	// profileChosen is set once the user has named a profile for this very session.
	profileChosen bool

	drawn  area
	window view.Window
}

// open shows a session in place of the present one.
func (d *dashboard) open(session client.Summary) {
	if d.chat != nil {
		d.chat.stop()
	}
	d.chat = &chat{feed: d.newFeed(session, d.trackTurn), session: session}
	d.chat.show(d.chat.tree.Root)
	d.choices.agent = ""
}

func (c *chat) show(agent *display.Agent) { c.shown, c.scroll = agent, view.Scroll{Sticky: true} }

func (c *chat) tell(kind display.Kind, remark string) {
	c.shown.Tell(kind, remark)
	c.scroll.End()
}

// summary is the session as it is now, as far as a request for a turn depends on it.
func (c *chat) summary() client.Summary {
	now, root := c.session, c.tree.Root
	now.Events, now.Model = max(now.Events, root.Seq), cmp.Or(root.TeamModel, now.Model)
	now.Agent = cmp.Or(root.Name, now.Agent)
	return now
}

func (d *dashboard) conversation() view.Conversation {
	shown := view.Conversation{Agent: d.chat.shown, Layouts: d.chat.layouts, Expanded: d.chat.expanded}
	if shown.Agent == d.chat.tree.Root {
		shown.From = d.chat.cleared
	}
	if d.turn != nil {
		shown.Now = d.now
	}
	return shown
}

func (d *dashboard) newConversation(string) {
	if d.leaveTurnIfRemote() {
		d.open(d.Client.NewSession())
	}
}

func (d *dashboard) clearScreen(string) {
	d.screen.Sync() // Ctrl+L is also what people press when something has scribbled on the terminal
	d.chat.show(d.chat.tree.Root)
	d.chat.cleared = len(d.chat.shown.Entries)
	if d.chat.shown.Seq > 0 {
		d.setStatus("Cleared. The agent still remembers everything; /chat starts a new conversation.")
	}
}
