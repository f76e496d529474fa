package dashboard

import (
	"context"
	"slices"

	"github.com/kamaji/kamaji/client"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
)

// changes is a session's diff, ready to be shown.
type changes struct {
	content view.Stack
	starts  []int // the block of each file's heading
	patch   string
}

func (d *dashboard) showDiff(string) {
	session := d.chat.summary()
	if session.Events == 0 {
		d.setStatus("This conversation has changed no file.")
		return
	}
	read := func(ctx context.Context) (changes, error) {
		diff, err := d.Client.Diff(ctx, session)
		return layOutChanges(diff), err
	}
	showLater(d, title("diff"), read, func(p *pager, c changes) {
		if len(c.content) == 0 {
			p.prose("This conversation has no changes, or all were undone.", styled.Plain)
			return
		}
		p.content, p.source = c.content, c.patch
		if len(c.starts) > 1 {
			jump := func(by int) func() {
				return func() {
					at, exact := slices.BinarySearch(c.starts, p.top)
					if by > 0 && !exact {
						at--
					}
					p.scroll.To(c.starts[max(min(at+by, len(c.starts)-1), 0)])
				}
			}
			p.keys = []binding{{"n/p n", "next or previous file", jump(1)}, {"p", "", jump(-1)}}
		}
	})
}

func layOutChanges(diff client.Diff) changes {
	c, blocks := changes{patch: diff.String()}, 0
	for _, file := range diff.Files {
		if file.Patch == "" {
			continue
		}
		patch := styled.ParseDiff(file.Patch).Untitled()
		heading := styled.Join(styled.Of(styled.Bold|styled.Accent, text.Visible(file.Path)+"  "), patch.Stat(), inferred(file.FileChange))
		c.starts, blocks = append(c.starts, blocks), blocks+patch.Len()+2
		c.content = append(c.content, view.Wrapped(heading), patch, view.Wrapped(nil))
	}
	for _, left := range diff.LeftOut {
		c.content = append(c.content, view.Wrapped(notOnRecord(left)))
	}
	return c
}

func inferred(change events.FileChange) styled.Line {
	if change.Inferred {
		return styled.Of(styled.Warn, "  changed while a command ran")
	}
	return nil
}

func notOnRecord(left events.LeftOut) styled.Line {
	return styled.Of(styled.Warn, "Not recorded: "+text.Visible(left.Path)).Add(styled.Faint, " ("+left.Reason+")")
}
