package dashboard

import (
	"fmt"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"

	"github.com/kamaji/kamaji/dashboard/internal/styled"
	"github.com/kamaji/kamaji/dashboard/internal/view"
	"github.com/kamaji/kamaji/internal/text"
)

func (d *dashboard) showTools(typed string) {
	p := d.pick(title("tools"), "show its input", nil)
	p.wide = true
	p.pasted(typed)
	rows := func(tools []client.ToolInfo) (items []item) {
		for _, tool := range tools {
			summary, _, _ := strings.Cut(tool.Description, ". ")
			label := styled.Of(styled.Bold, tool.Name).Add(styled.Plain, " "+strings.Join(tool.Aliases, " "))
			items = append(items, item{
				label: label, about: text.OneLine(summary, 200), aside: tool.Family, terms: tool.Name, detail: tool.Description,
				choose: func() { d.push(p); d.showTool(tool) },
			})
		}
		return items
	}
	fillLater(p, with(d.Client.Tools, client.ToolQuery{}), func(known []client.ToolInfo) []item {
		// An MCP server that has never been asked can take seconds, so its tools follow.
		fetch(d, with(d.Client.Tools, client.ToolQuery{Discover: true}), func(all []client.ToolInfo) { p.refill(rows(all)) })
		return rows(known)
	})
}

func (d *dashboard) showTool(tool client.ToolInfo) {
	schema := display.IndentJSON(tool.Schema)
	d.showPage(tool.Name, view.Layout(func(width int) []styled.Line {
		about := styled.Of(styled.Plain, tool.Description+"\n").Add(styled.Faint,
			fmt.Sprintf("It runs in the %s pool. Its input:", tool.Kind))
		return append(styled.Wrap(about, width), styled.Fold(styled.Highlight(schema, "json"), width)...)
	}), schema)
}
