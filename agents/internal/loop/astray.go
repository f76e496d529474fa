package loop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// Astray returns the verdict on a call by which a child in a private copy would
// reach one of the originals by its absolute path, as its prompt may well spell
// it. There it would read stale files, and its changes would pass the merge by.
// mounted tells that the call finds the copy at its origin's path.
func (s *State) Astray(call *Call, effects events.Effects, originals []string, mounted bool) (protocol.Verdict, bool) {
	for _, original := range originals {
		if mounted && original == s.Session.Origin {
			continue
		}
		names := func(words string) bool { return namesPath(words, original, s.Session.Workspace) }
		// A path that only leads there through a link is not astray.
		if names(effects.Command) || names(string(call.Input)) && slices.ContainsFunc(slices.Concat(effects.Reads, effects.Writes), names) {
			return protocol.Verdict{Ruling: protocol.RulingDeny, By: events.ByRule, Rule: "private copy", Reason: fmt.Sprintf(
				"you work in a private copy of %s, and your changes are merged into it when you finish. Make the call again with paths relative to your workspace.", original)}, true
		}
	}
	return protocol.Verdict{}, false
}

// namesPath reports whether words have the path of a folder or of something in it,
// other than own, which may lie within it.
func namesPath(words, folder, own string) bool {
	const separators = " \t\n\"'`=:;,()<>|&"
	for at := 0; ; at++ {
		found := strings.Index(words[at:], folder)
		if found < 0 {
			return false
		}
		at += found
		rest := words[at+len(folder):]
		begins := at == 0 || strings.IndexByte(separators, words[at-1]) >= 0
		ends := rest == "" || strings.IndexByte(separators+`/\`, rest[0]) >= 0
		if begins && ends && !strings.HasPrefix(words[at:], own) {
			return true
		}
	}
}
