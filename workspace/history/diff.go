package history

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/merge"
)

type Diff struct {
	Files   []FileDiff
	LeftOut []events.LeftOut
}

// FileDiff is the change to one path. A path has several only where someone else
// changed the same lines in between.
type FileDiff struct {
	events.FileChange
	Patch string `json:"patch"` // as git writes it; empty for a folder
}

// String returns one patch of all the files.
func (d Diff) String() string {
	var patch strings.Builder
	for _, file := range d.Files {
		patch.WriteString(file.Patch)
	}
	return patch.String()
}

// Diff returns the changes of a session and its children that are not undone, and no one else's. Secrets are masked.
func (h *History) Diff(ctx context.Context, session ledger.Summary) (diff Diff, _ error) {
	err := h.readChanges(ctx, session, func(t *timeline, changes []events.FileChange, left []events.LeftOut) {
		diff = Diff{Files: t.content.diff(ctx, changes), LeftOut: left}
	})
	return diff, err
}

func (l *contentSource) diff(ctx context.Context, changes []events.FileChange) (files []FileDiff) {
	for _, change := range l.netChanges(ctx, changes) {
		files = append(files, FileDiff{FileChange: change, Patch: l.patch(ctx, change)})
	}
	return files
}

// netChanges returns each path's net changes, sorted by path.
func (l *contentSource) netChanges(ctx context.Context, changes []events.FileChange) (all []events.FileChange) {
	grouped := byPath(changes)
	for _, path := range slices.Sorted(maps.Keys(grouped)) {
		all = append(all, l.net(ctx, grouped[path])...)
	}
	return all
}

// net joins one path's changes across someone else's, by moving the other change to before the first.
func (l *contentSource) net(ctx context.Context, changes []events.FileChange) []events.FileChange {
	changes = joined(changes)
	for i := 1; i < len(changes); i++ {
		earlier, later := &changes[i-1], changes[i]
		if start, err := l.merge(ctx, earlier.After, later.Before, earlier.Before); err == nil {
			earlier.Before, earlier.After = start, later.After
			earlier.Inferred = earlier.Inferred || later.Inferred
			changes = slices.Delete(changes, i, i+1)
			i--
		}
	}
	return joined(changes)
}

func (l *contentSource) patch(ctx context.Context, change events.FileChange) string {
	before, after := asFile(change.Before), asFile(change.After)
	if before.Kind != "" && after.Kind != "" && before.Kind != after.Kind {
		return l.patch(ctx, events.FileChange{Path: change.Path, Before: before}) +
			l.patch(ctx, events.FileChange{Path: change.Path, After: after})
	}
	from, to := quoted("a/"+change.Path), quoted("b/"+change.Path)
	header := fmt.Sprintf("diff --git %s %s\n", from, to)
	switch {
	case before == after:
		return ""
	case before.Kind == "":
		header += "new file mode " + gitMode(after) + "\n"
		from = "/dev/null"
	case after.Kind == "":
		header += "deleted file mode " + gitMode(before) + "\n"
		to = "/dev/null"
	case before.Mode != after.Mode:
		header += "old mode " + gitMode(before) + "\nnew mode " + gitMode(after) + "\n"
	}
	old, oldErr := l.shown(ctx, before.Hash)
	text, newErr := l.shown(ctx, after.Hash)
	switch err := cmp.Or(oldErr, newErr); {
	case before.Hash == after.Hash:
		return header
	case before.Large || after.Large:
		return header + "(not shown: the file has more than 16 MiB)\n"
	case err != nil:
		return fmt.Sprintf("%s(not shown: %v)\n", header, err)
	case old != text && (merge.Binary(old) || merge.Binary(text)):
		return fmt.Sprintf("%sBinary files %s and %s differ\n", header, from, to)
	}
	return header + merge.Unified(from, to, old, text)
}

func gitMode(state events.FileState) string {
	if state.Kind == events.Symlink {
		return "120000"
	}
	return fmt.Sprintf("100%03o", state.Mode)
}

// quoted escapes an unusual name in octal, as git does.
func quoted(name string) string {
	special := func(r rune) bool { return r == '"' || r == '\\' || !strconv.IsPrint(r) }
	if !strings.ContainsFunc(name, special) {
		return name
	}
	var escaped strings.Builder
	for _, b := range []byte(name) {
		if b >= 0x7f || special(rune(b)) {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return `"` + escaped.String() + `"`
}
