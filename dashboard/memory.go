package dashboard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/console"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/ledger/memory"
)

// findSession returns the work of finding the top-level session that a name stands for.
func (d *dashboard) findSession(name string) func(context.Context) (ledger.Summary, error) {
	return func(ctx context.Context) (ledger.Summary, error) {
		session, err := d.Ledger.Find(ctx, name, d.Config.Workspace)
		if err != nil || session.Parent == nil {
			return session, err
		}
		return d.Ledger.Find(ctx, session.Root, d.Config.Workspace)
	}
}

// pickSession lists this workspace's conversations, and searches all that was
// said and done in them.
func (d *dashboard) pickSession(heading, verb string, choose func(ledger.Summary)) *picker {
	p := d.pick(heading, verb, nil)
	p.wide, p.empty = true, "No conversation in this workspace matches."
	d.searchPassages(p, choose)
	fillLater(p, d.conversations, func(sessions []ledger.Summary) (items []item) {
		for _, s := range sessions {
			aside := view.Ago(time.Since(s.Updated))
			if s.Status != ledger.Idle {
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
	mostPassages = 20
	// searchDelay spares the ledger a search for each letter of a word.
	searchDelay = 150 * time.Millisecond
)

// searchPassages adds to a picker the passages of the ledger that match its query.
func (d *dashboard) searchPassages(p *picker, choose func(ledger.Summary)) {
	var found []item
	p.extra, p.closed = func(string) []item { return found }, func() {}
	p.changed = func(query string) {
		p.closed()
		ctx, cancel := context.WithCancel(d.ctx)
		found, p.closed = nil, cancel
		search := func(context.Context) ([]memory.Hit, error) {
			select {
			case <-ctx.Done():
				return nil, ctx.Err()
			case <-time.After(searchDelay):
				return memory.Search(ctx, d.Ledger, memory.Query{Text: query, Workspace: d.Config.Workspace, Limit: mostPassages})
			}
		}
		spawn(d, search, func(hits []memory.Hit, err error) {
			if ctx.Err() != nil || errors.As(err, &bus.InvalidError{}) { // overtaken, or no word yet
				return
			}
			if err != nil {
				found = append(found, d.unusable("search", "failed", err.Error()))
			}
			for _, hit := range hits {
				found = append(found, d.passage(hit, choose))
			}
			p.filter()
		})
	}
}

func (d *dashboard) passage(hit memory.Hit, choose func(ledger.Summary)) item {
	return item{
		label: styled.Of(styled.Faint, string(hit.Kind)+": ").Add(styled.Plain, hit.Excerpt), aside: view.Ago(time.Since(hit.Time)),
		note: "in “" + hit.Title + "”", detail: hit.Excerpt,
		choose: func() { fetch(d, d.findSession(hit.Session), choose) },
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
		heading += " · this conversation has " + console.Count(messages, "message")
	}
	d.pickSession(heading, "reopen", d.reopen).pasted(query)
}

func (d *dashboard) reopen(session ledger.Summary) {
	if session.ID != d.chat.session.ID && d.mayLeave() {
		d.join(session)
	}
}
