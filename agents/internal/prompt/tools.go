package prompt

import (
	"slices"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/models"
)

// PlainRead is the tool that reads a file with no line numbers, which a small model
// would copy into its edits.
const PlainRead = "file_read"

// ToolsFor returns the names of the tools to show a model, given its persona's. One
// that is left out can still be called.
func ToolsFor(model models.Info, names []string) []string {
	names = slices.Clone(names)
	replace := func(name, with string) {
		if at := slices.Index(names, name); at >= 0 {
			names[at] = with
		}
	}
	if model.Small {
		replace("view", PlainRead)
		edits := slices.Contains(names, "file_write")
		return slices.DeleteFunc(names, func(name string) bool {
			return name == protocol.ToolPlan || edits && slices.Contains([]string{"glob", protocol.ToolCheck, protocol.ToolTask}, name)
		})
	}
	if model.Patches {
		replace("replace_in_file", "apply_patch")
	}
	// Every persona reaches the other tools through this pair.
	return append(names, "tool_search", "tool_run")
}
