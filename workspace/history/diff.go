package history

import (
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

// Diff is what a session changed.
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

// Diff returns what stands of the changes of a session and its children, apart
// from what anyone else did in between. Secrets are masked in it.
func (h *History) Diff(ctx context.Context, session ledger.Summary) (Diff, error) {
	t, err := h.readTimeline(ctx, session.Root)
	if err == nil {
		err = h.foldPending(ctx, t, session.Status == ledger.Interrupted, nil)
	}
	if err != nil {
		return Diff{}, err
	}
	records := t.under(session.ID)
	return Diff{Files: t.library.diff(ctx, standingIn(records)), LeftOut: leftOutOf(records)}, ctx.Err()
}

func (l *library) diff(ctx context.Context, changes []events.FileChange) []FileDiff {
	var files []FileDiff
	grouped := byPath(changes)
	for _, path := range slices.Sorted(maps.Keys(grouped)) {
		for _, change := range l.net(ctx, grouped[path]) {
			files = append(files, FileDiff{FileChange: change, Patch: l.patch(ctx, change)})
		}
	}
	return files
}

// net joins one path's changes across the gaps in which someone else changed it,
// by moving that other change to before the first.
func (l *library) net(ctx context.Context, changes []events.FileChange) []events.FileChange {
	changes = joined(changes)
	for i := 1; i < len(changes); i++ {
		earlier, later := &changes[i-1], changes[i]
		if start, err := l.merge(ctx, earlier.After, later.Before, earlier.Before); err == nil {
			earlier.Before, earlier.After, earlier.Inferred = start, later.After, earlier.Inferred || later.Inferred
			changes = slices.Delete(changes, i, i+1)
			i--
		}
	}
	return joined(changes)
}

func (l *library) patch(ctx context.Context, change events.FileChange) string {
	before, after := change.Before, change.After
	for _, state := range [...]*events.FileState{&before, &after} {
		if isFolder(*state) {
			*state = events.FileState{}
		}
	}
	if before.Kind != "" && after.Kind != "" && before.Kind != after.Kind {
		return l.patch(ctx, events.FileChange{Path: change.Path, Before: before}) + l.patch(ctx, events.FileChange{Path: change.Path, After: after})
	}
	from, to := quoted("a/"+change.Path), quoted("b/"+change.Path)
	header := fmt.Sprintf("diff --git %s %s\n", from, to)
	switch {
	case before == after:
		return ""
	case before.Kind == "":
		header, from = header+"new file mode "+gitMode(after)+"\n", "/dev/null"
	case after.Kind == "":
		header, to = header+"deleted file mode "+gitMode(before)+"\n", "/dev/null"
	case before.Mode != after.Mode:
		header += "old mode " + gitMode(before) + "\nnew mode " + gitMode(after) + "\n"
	}
	old, err := l.shown(ctx, before.Hash)
	var text string
	if err == nil {
		text, err = l.shown(ctx, after.Hash)
	}
	switch {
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

// quoted writes an awkward name as git does, in octal escapes.
func quoted(name string) string {
	awkward := func(r rune) bool { return r == '"' || r == '\\' || !strconv.IsPrint(r) }
	if !strings.ContainsFunc(name, awkward) {
		return name
	}
	var escaped strings.Builder
	for _, b := range []byte(name) {
		if b >= 0x7f || awkward(rune(b)) {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return `"` + escaped.String() + `"`
}
