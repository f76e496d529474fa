package dashboard

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

// pickSession lists this workspace's conversations, and searches all that was
// said and done in them.
func (d *dashboard) pickSession(heading, verb string, choose func(client.Summary)) *picker {
	p := d.pick(heading, verb, nil)
	p.wide, p.empty = true, "No conversation in this workspace matches."
	d.searchPassages(p, choose)
	fillLater(p, d.Client.Conversations, func(sessions []client.Summary) (items []item) {
		for _, s := range sessions {
			aside := display.Ago(time.Since(s.Updated))
			if s.Status != client.Idle {
				aside = string(s.Status) + " · " + aside
			}
			items = append(items, item{
				label: styled.Of(styled.Plain, s.Title), aside: aside, choose: func() { choose(s) },
				detail: fmt.Sprintf("%s · %s · %s\n%s", s.ID, s.Agent, s.Model, s.Spend.String()),
				keys:   []binding{{"F4", "timeline", func() { d.openTimeline(s, nil) }}},
			})
		}
		return items
	})
	return p
}

const (
	maxPassages = 20
	// searchDelay avoids a search for each letter of a word.
	searchDelay = 150 * time.Millisecond
)

// searchPassages adds to a picker the passages of the ledger that match its query.
func (d *dashboard) searchPassages(p *picker, choose func(client.Summary)) {
	var found []item
	p.extra, p.closed = func(string) []item { return found }, func() {}
	p.changed = func(query string) {
		p.closed()
		ctx, cancel := context.WithCancel(d.ctx)
		found, p.closed = nil, cancel
		search := func(context.Context) ([]client.SearchHit, error) {
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(searchDelay):
				return d.Client.Search(ctx, client.SearchQuery{Text: query, Workspace: d.Config.Workspace, Limit: maxPassages})
			}
		}
		spawn(d, search, func(hits []client.SearchHit, err error) {
			if ctx.Err() != nil || client.IsInvalid(err) { // outdated, or no word yet
				return
			}
			if err != nil {
				found = append(found, d.unusable("search", "failed", err.Error()))
			}
			for _, hit := range hits {
				found = append(found, d.passage(hit, query, choose))
			}
			p.filter()
		})
	}
}

func (d *dashboard) passage(hit client.SearchHit, query string, choose func(client.Summary)) item {
	return item{
		label: styled.Of(styled.Faint, string(hit.Kind)+": ").Add(styled.Plain, hit.Excerpt), aside: display.Ago(time.Since(hit.Time)),
		note: "in “" + hit.Title + "”", detail: hit.Excerpt,
		choose: func() {
			fetch(d, with(d.Client.FindRoot, hit.Session), func(root client.Summary) {
				choose(root)
				if _, inMain := d.topLayer().(mainView); inMain {
					d.chat.whenLoaded(func(c *chat) { d.showHit(c, hit, query) })
				}
			})
		},
	}
}

// showHit scrolls to a passage, and marks a word of the query in it.
func (d *dashboard) showHit(c *chat, hit client.SearchHit, query string) {
	c.show(c.tree.Find(hit.Session))
	c.cleared = 0
	at := c.shown.EntryOf(hit)
	c.scroll.To(at)
	if c != d.chat {
		return
	}
	passage := styled.Lower(hit.Excerpt)
	for _, wanted := range append([]string{query}, strings.Fields(query)...) {
		if strings.Contains(passage, styled.Lower(wanted)) {
			c.scroll.Search = view.NewSearch(d.conversation(), wanted, at, false)
			return
		}
	}
}

func (d *dashboard) showMemory(query string) {
	heading, messages := title("memory"), 0
	for _, entry := range d.chat.tree.Root.Entries {
		if entry.Kind == display.Prompt || entry.Kind == display.Reply {
			messages++
		}
	}
	if messages > 0 {
		heading += " · this conversation has " + display.Count(messages, "message")
	}
	d.pickSession(heading, "reopen", d.reopen).pasted(query)
}

func (d *dashboard) reopen(session client.Summary) {
	if session.ID != d.chat.session.ID {
		d.join(session)
	}
}
