package replay

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/history"
	"github.com/kamaji/kamaji/workspace/ignore"
	"github.com/kamaji/kamaji/workspace/merge"
)

// filePair is what one call did to a path on each side. A side that left it alone has no Path.
type filePair struct{ recorded, now events.FileChange }

func pairsOf(recorded, now []events.FileChange) map[string]filePair {
	pairs := map[string]filePair{}
	extend := func(run, change events.FileChange) events.FileChange {
		if run.Path != "" {
			change.Before = run.Before
		}
		return change
	}
	for _, change := range recorded {
		pairs[change.Path] = filePair{recorded: extend(pairs[change.Path].recorded, change)}
	}
	for _, change := range now {
		pairs[change.Path] = filePair{pairs[change.Path].recorded, extend(pairs[change.Path].now, change)}
	}
	return pairs
}

// fileComparison compares what one call did to files.
type fileComparison struct {
	comparison
	workspace             string
	recordedText, nowText *history.Bodies
	named                 []string // the files that the call itself names
	// onlyNamed is set if jobs wrote too, at times of their own.
	onlyNamed bool
}

// compare returns the differences, and the paths that differ as a program's output may.
func (f fileComparison) compare(ctx context.Context, recorded, now events.FileHistory) (diff string, varied []string) {
	for _, left := range slices.Concat(recorded.LeftOut, now.LeftOut) {
		varied = append(varied, left.Path)
	}
	pairs, leftOut := pairsOf(recorded.Changes, now.Changes), slices.Clone(varied)
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		pair := pairs[name]
		if f.endsAlike(name, pair) {
			continue
		}
		mayVary := f.onlyNamed || pair.recorded.Ignored || pair.now.Ignored || pair.now.Git || isUnder(name, leftOut) ||
			slices.ContainsFunc(strings.Split(name, "/"), ignore.IsOutput) || maskVarying(name) != name
		found := ""
		if !mayVary || slices.Contains(f.named, name) && !isUnder(name, leftOut) {
			found = f.diff(ctx, name, pair)
		}
		diff += found
		if found == "" && !f.exact {
			varied = append(varied, name)
		}
	}
	return diff, varied
}

func isUnder(name string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return folder == "." || strings.HasPrefix(name+"/", folder+"/") })
}

// endsAlike looks at the copy for a file that the call left alone now, since it may have had nothing to do.
func (f fileComparison) endsAlike(name string, pair filePair) bool {
	want := pair.recorded.After
	if pair.now.Path != "" {
		return pair.recorded.Path != "" && kindOf(want) == kindOf(pair.now.After) && want.Hash == pair.now.After.Hash
	}
	if _, err := workspace.Stat(f.workspace, name); err != nil || want.Kind != events.RegularFile {
		return (err != nil) == (want.Kind == "")
	}
	hash, _ := workspace.Hash(f.workspace, name) // what cannot be read is not alike
	return hash == want.Hash
}

// kindOf tells no more of a mode than git does, since the rest depends on the umask.
func kindOf(state events.FileState) string {
	switch {
	case state.Kind == "":
		return "no file"
	case state.Kind == events.RegularFile && state.Mode&0o100 != 0:
		return "executable file"
	}
	return string(state.Kind)
}

// diff is empty if both sides left the same text, or made the same change to different texts.
func (f fileComparison) diff(ctx context.Context, name string, pair filePair) string {
	wasBefore, was := textsOf(ctx, f.recordedText, pair.recorded)
	isBefore, is := textsOf(ctx, f.nowText, pair.now)
	was, is = f.normalize(was, is)
	wasBefore, isBefore = f.normalize(wasBefore, isBefore)
	bothChanged := pair.recorded.Path != "" && pair.now.Path != ""
	if bothChanged && slices.Equal(changedLines(wasBefore, was), changedLines(isBefore, is)) {
		return ""
	}
	return diffOf(name, was, is)
}

// textsOf has only the kind of a file that is binary or not in the ledger. Archives and
// programs hold the time at which they were made, where no mask finds it.
func textsOf(ctx context.Context, bodies *history.Bodies, change events.FileChange) (before, after string) {
	if change.Path == "" {
		return "", "[not changed]\n"
	}
	describe := func(state events.FileState) string {
		content, err := bodies.Content(ctx, state.Hash)
		if err != nil || merge.Binary(content) {
			content = ""
		}
		return "[" + kindOf(state) + "]\n" + content
	}
	return describe(change.Before), describe(change.After)
}

func changedLines(before, after string) []string {
	return slices.DeleteFunc(merge.Lines(merge.Unified("", "", before, after)), func(line string) bool {
		return line[0] != '+' && line[0] != '-'
	})
}
