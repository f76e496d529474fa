package dashboard

import (
	"cmp"
	"context"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

// feed is a tree that is kept up with the ledger.
type feed struct {
	tree    *display.Tree
	layouts *view.Layouts
	ctx     context.Context // ends when it is stopped
	stop    context.CancelFunc
}

// follow hands each of a tree's events to apply, on the dashboard's goroutine.
func (d *dashboard) follow(ctx context.Context, root string, apply func(events.Event)) {
	d.working.Go(func() {
		err := d.Ledger.Follow(ctx, ledger.Tree(root), func(commit ledger.Commit) error {
			d.mail.post(func() {
				for _, event := range commit.Events {
					apply(event)
				}
			})
			return nil
		})
		if ctx.Err() == nil {
			d.mail.post(func() { d.complain(err) })
		}
	})
}

// newFeed follows a tree's events and its live text.
func (d *dashboard) newFeed(root string) feed {
	ctx, stop := context.WithCancel(d.ctx)
	tree := display.NewTree(root)
	d.follow(ctx, root, tree.Apply)
	err := protocol.Live.Subscribe(ctx, d.Bus, root, func(delta protocol.Delta) { d.mail.post(func() { tree.Preview(delta) }) })
	if err != nil {
		tree.Root.Tell(display.Problem, "Replies will appear only when they are whole: "+err.Error())
	}
	return feed{tree, &view.Layouts{}, ctx, stop}
}

// chat is the open session, and how it is being looked at.
type chat struct {
	feed
	session  ledger.Summary // as it was when opened
	ended    uint64         // the last event of the last turn run here, which may not have arrived yet
	shown    *display.Agent
	scroll   view.Scroll
	swept    int // entries of the root that are out of sight
	expanded bool
	// profileChosen is set once the user has named a profile for this very session.
	profileChosen bool

	drawn  area
	window view.Window
}

// open shows a session in place of the present one.
func (d *dashboard) open(session ledger.Summary) {
	if d.chat != nil {
		d.chat.stop()
	}
	d.chat = &chat{feed: d.newFeed(session.ID), session: session}
	d.chat.show(d.chat.tree.Root)
	d.choices.agent = ""
}

func (c *chat) show(agent *display.Agent) { c.shown, c.scroll = agent, view.Scroll{Sticky: true} }

func (c *chat) tell(kind display.Kind, remark string) {
	c.shown.Tell(kind, remark)
	c.scroll.End()
}

// summary is the session as it is now, as far as a request for a turn depends on it.
func (c *chat) summary() ledger.Summary {
	now, root := c.session, c.tree.Root
	now.Events, now.Model = max(now.Events, root.Seq, c.ended), cmp.Or(root.TeamModel, now.Model)
	now.Agent = cmp.Or(root.Name, now.Agent)
	return now
}

func (d *dashboard) conversation() view.Conversation {
	shown := view.Conversation{Agent: d.chat.shown, Layouts: d.chat.layouts, Expanded: d.chat.expanded}
	if shown.Agent == d.chat.tree.Root {
		shown.From = d.chat.swept
	}
	if d.turn != nil {
		shown.Now = d.now
	}
	return shown
}

func (d *dashboard) newConversation(string) {
	if d.mayLeave() {
		d.open(d.Host.NewSession())
	}
}

func (d *dashboard) sweep(string) {
	d.screen.Sync() // Ctrl+L is also what people press when something has scribbled on the terminal
	d.chat.show(d.chat.tree.Root)
	d.chat.swept = len(d.chat.shown.Entries)
	if d.chat.shown.Seq > 0 {
		d.say("Swept. The agent still remembers it all; /chat starts afresh.")
	}
}
