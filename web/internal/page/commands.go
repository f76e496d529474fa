package page

import (
	"io"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
)

// Commands writes a button for each slash command. The script shows those that match what is typed.
func Commands(w io.Writer, list []client.SlashCommand) error {
	return g.Map(list, func(command client.SlashCommand) g.Node {
		return h.Button(h.Type("button"), h.Value("/"+command.Name),
			h.Code(visible("/"+command.Name)), h.Small(h.Class("cut"), line(display.AboutCommand(command), 200)))
	}).Render(w)
}
