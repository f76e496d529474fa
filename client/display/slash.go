package display

import (
	"cmp"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/internal/text"
)

// AboutCommand is what a list shows beside a slash command's name.
func AboutCommand(command client.SlashCommand) string {
	about := cmp.Or(command.Description, "from "+command.Source)
	return text.Clean(strings.TrimSpace(command.ArgumentHint + "  " + about))
}
