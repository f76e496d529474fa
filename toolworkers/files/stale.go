package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/internal/textfile"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

// plannedFor returns what the approved plan holds for a file.
func plannedFor(call *tool.Call, path string) (events.Edit, bool) {
	at := slices.IndexFunc(call.Planned, func(edit events.Edit) bool { return edit.Path == path })
	if at < 0 {
		return events.Edit{}, false
	}
	return call.Planned[at], true
}

// requireKnown refuses to destroy content that the agent, or whoever approved the
// call, has not seen. A deletion is explicit, so it needs no read.
func (d *desk) requireKnown(call *tool.Call, made *draft, mayRead func(path string) bool) error {
	old := made.old
	nothingLost := len(old.content) == 0 || made.afterHash() == old.version
	if nothingLost || made.action != overwriting && made.action != deleting {
		return nil
	}
	known, seen := call.Seen[old.path]
	since := "you last read it"
	if !seen && made.action == overwriting && !call.Scripted {
		return contentFree(fmt.Errorf("not written: %s exists, and you have not read it. View it first, or use replace_in_file, or choose another name", old.name()))
	}
	if !seen || made.moved { // a move takes along whatever has changed
		planned, found := plannedFor(call, old.path)
		known, seen, since = planned.Before, found, "this call was planned"
	}
	if !seen || known == old.version {
		return nil
	}
	if old.large { // the agent may know it by its hash, having written it
		if hash, _ := workspace.Hash(call.Workspace, old.path); hash == known {
			return nil
		}
	}
	what := fmt.Sprintf("It was modified at %s, and now has %d bytes.", modified(old.info), old.info.Size)
	if content, held := d.find(known); held && !old.large && old.encoding.IsText() && mayRead(old.path) {
		before, _, _ := textfile.DecodeAs(content, old.encoding)
		diff := workspace.Diff(old.name(), []byte(before), []byte(old.text))
		what += "\n" + text.Clip(call.Secrets.Mask(strings.ToValidUTF8(diff, "\ufffd")), maxEcho)
	}
	return fmt.Errorf("not written: %s has changed since %s. View it again and keep that change, or use replace_in_file. %s", old.name(), since, what)
}
