package dashboard

import (
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
)

// confirmation asks before something that is hard to take back.
type confirmation struct {
	*pager
	agree binding
}

// confirm shows paragraphs, and closes them before it runs the binding that agrees.
func (d *dashboard) confirm(heading string, paragraphs []string, agree binding) {
	content := view.Prose(strings.Join(paragraphs, "\n\n"), styled.Plain)
	d.dialog = nil
	d.push(&confirmation{&pager{dashboard: d, title: heading, content: content, narrow: true}, agree})
}

// inbox keeps an agent's dialog from taking the answer.
func (*confirmation) inbox() *client.Inbox { return nil }

func (c *confirmation) bindings() []binding {
	return []binding{
		{c.agree.keys, c.agree.hint, func() { c.close(c); c.agree.run() }},
		{"Esc n q Ctrl+C", "cancel", func() { c.close(c) }},
		{"↑ PgUp", "", func() { c.scroll.By(-1) }},
		{"↓ PgDn", "", func() { c.scroll.By(1) }},
	}
}
