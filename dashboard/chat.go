package dashboard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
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

// chat is a conversation that has been opened, and how it is being looked at. Its turn goes
// on while another is shown.
type chat struct {
	feed
	d               *dashboard
	session         client.Summary // as it was when opened
	turn            *turn          // nil between turns
	composer        *composer
	queued          []events.UserMessage // each starts a turn, once nothing runs
	stopCommand     context.CancelFunc   // nil unless a command of the user's runs
	planFirst       *bool                // as the user has set it for the next turn
	damaged, loaded bool
	onLoaded        func(*chat)
	escapedAt       time.Time
	agent           string // the persona that the user has picked for the next turn
	shown           *display.Agent
	scroll          view.Scroll
	cleared         int // entries of the root that are out of sight
	expanded        bool
	// profileChosen is set once the user has named a profile for this very session.
	profileChosen bool

	drawn  area
	window view.Window
}

// keptChats is how many chats stay in memory with neither a turn nor a draft.
const keptChats = 8

// findChat returns nil for a session that is not open.
func (d *dashboard) findChat(id string) *chat {
	for _, c := range d.chats {
		if c.session.ID == id {
			return c
		}
	}
	return nil
}

// open shows a session as the user left it. The one that was shown goes on out of sight.
func (d *dashboard) open(session client.Summary) {
	c, left := d.findChat(session.ID), d.chat
	if c == nil {
		c = &chat{d: d, session: session, composer: newComposer(d.theme)}
		c.feed = d.newFeed(session, c.trackTurn)
		c.show(c.tree.Root)
	}
	if left != nil && left != c {
		c.composer.history = left.composer.history
		if left.unused() { // no list leads back to it
			c.composer.restore(events.UserMessage{Text: left.composer.text(), Images: left.composer.images})
			d.dropChat(left)
		}
	}
	d.chats = append(slices.DeleteFunc(d.chats, func(other *chat) bool { return other == c }), c)
	d.chat, d.composer = c, c.composer
	spare := slices.DeleteFunc(slices.Clone(d.chats), func(c *chat) bool {
		return c.busy() || !c.composer.empty() || len(c.composer.images) > 0
	})
	for _, old := range spare[:max(len(spare)-keptChats, 0)] {
		d.dropChat(old)
	}
}

func (d *dashboard) dropChat(c *chat) {
	c.stop()
	d.chats = slices.DeleteFunc(d.chats, func(other *chat) bool { return other == c })
}

// unused reports whether nothing is recorded in the session, or about to be.
func (c *chat) unused() bool { return !c.busy() && c.summary().Events == 0 }

func (c *chat) show(agent *display.Agent) { c.shown, c.scroll = agent, view.Scroll{Sticky: true} }

// whenLoaded calls use once the stored events are in the tree.
func (c *chat) whenLoaded(use func(*chat)) {
	if c.loaded {
		use(c)
	} else {
		c.onLoaded = use
	}
}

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
	if d.chat.busy() {
		shown.Now = d.now
	}
	return shown
}

func (d *dashboard) newConversation(string) {
	if d.chat.turn != nil {
		d.setStatus("The other conversation goes on. F6 shows both.")
	}
	d.open(d.Client.NewSession())
}

func (d *dashboard) clearScreen(string) {
	d.screen.Sync() // Ctrl+L is also what people press when something has scribbled on the terminal
	d.chat.show(d.chat.tree.Root)
	d.chat.cleared = len(d.chat.shown.Entries)
	if d.chat.shown.Seq > 0 {
		d.setStatus("Cleared. The agent still remembers everything; /new starts a new conversation.")
	}
}
