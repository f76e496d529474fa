package history

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/history/internal/gitmove"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
	"github.com/kamaji/kamaji/workspace/merge"
)

// What git wrote during a call is found by repeating git's operations on each file as it was before the call. The
// remaining difference is the agent's. If that fails, the whole change counts as the agent's, so the old content can
// always be restored.

// gitStep is what one move does to one file.
type gitStep struct {
	gitmove.Move
	gitmove.Change
}

// separateGit marks the parts of a call's changes that git made.
func (s *site) separateGit(ctx context.Context, r gitrepo.Repository, moves []gitmove.Move, found *events.FileHistory,
	after *snapshot.Tree) {
	if len(moves) == 0 {
		return
	}
	blobs, err := gitmove.OpenBlobs(ctx, r)
	if err != nil {
		return
	}
	defer blobs.Close()
	changes := found.Changes
	steps, stashedOutside := stepsIn(ctx, r, s.Root, moves)
	var parts []events.FileChange
	grouped := byPath(changes)
	for _, change := range slices.Concat(changes, stashedAtOnce(steps, grouped, after)) {
		f := gitFile{contentSource: s.withStore(nil), blobs: blobs, change: change}
		if own := steps[change.Path]; len(own) > 0 && f.bestExplained(ctx, own, grouped[change.Path]) {
			parts = append(parts, f.separate(ctx, own)...)
		} else {
			parts = append(parts, change)
		}
	}
	found.Changes = withGitsFolders(parts)
	found.LeftOut = boundLeftOut(append(found.LeftOut, stashedOutside...))
}

// stepsIn returns what some moves do to each file of a workspace, and the files above it that they stash.
func stepsIn(ctx context.Context, r gitrepo.Repository, root string, moves []gitmove.Move) (map[string][]gitStep, []events.LeftOut) {
	var stashedOutside []events.LeftOut
	steps := map[string][]gitStep{}
	for _, move := range moves {
		changes := move.Changes(ctx, r)
		for _, inTree := range slices.Sorted(maps.Keys(changes)) {
			if name := workspace.Rel(root, filepath.Join(r.Top, inTree)); restorable(name) {
				steps[name] = append(steps[name], gitStep{move, changes[inTree]})
			} else if move.Kind == gitmove.Stash {
				left := events.LeftOut{Path: name, Reason: inStash + move.Stash, Kind: events.LeftOutStashed, Stash: move.Stash}
				stashedOutside = append(stashedOutside, left)
			}
		}
	}
	return steps, stashedOutside
}

// stashedAtOnce returns a no-op change for each file that a call wrote and then stashed, since the stash may be
// applied later.
func stashedAtOnce(steps map[string][]gitStep, changed map[string][]events.FileChange, after *snapshot.Tree) (files []events.FileChange) {
	for _, name := range slices.Sorted(maps.Keys(steps)) {
		stashes := slices.ContainsFunc(steps[name], func(step gitStep) bool { return step.Kind == gitmove.Stash })
		if stashes && changed[name] == nil && after.Covers(name) {
			files = append(files, events.FileChange{Path: name, Before: after.State(name), After: after.State(name), Inferred: true})
		}
	}
	return files
}

type gitFile struct {
	*contentSource
	blobs  *gitmove.Blobs
	change events.FileChange
}

// asFile treats a folder as no file, as git does.
func asFile(state events.FileState) events.FileState {
	if isFolder(state) {
		return events.FileState{}
	}
	return state
}

// bestExplained reports whether git's moves explain this change best. A file has several changes if someone else wrote
// to it in between.
func (f gitFile) bestExplained(ctx context.Context, steps []gitStep, all []events.FileChange) bool {
	if len(all) <= 1 {
		return true
	}
	var best events.FileChange
	most := 0
	for _, change := range all {
		explained := f.distance(ctx, change.Before, change.After)
		for _, part := range (gitFile{f.contentSource, f.blobs, change}).separate(ctx, steps) {
			if !part.Git {
				explained -= f.distance(ctx, part.Before, part.After)
			}
		}
		if explained >= most {
			best, most = change, explained
		}
	}
	return best == f.change
}

func (f gitFile) separate(ctx context.Context, steps []gitStep) (parts []events.FileChange) {
	rest, committed := f.change, false
	reach := func(next events.FileState, git bool, stash string) {
		if next == asFile(rest.Before) || f.site.ensureStored(ctx, f.contentSource, next) != nil {
			return
		}
		if next == asFile(rest.After) {
			next = rest.After
		}
		part := rest
		part.After, part.Git, part.Stash = next, git, stash
		parts = append(parts, part)
		rest.Before = next
	}
	for i, step := range steps {
		now := asFile(rest.Before)
		from, to, err := f.statesOf(ctx, step.Change, now)
		if err != nil {
			break
		}
		committed = committed || i == 0 && now == from
		switch step.Kind {
		case gitmove.Commit:
		case gitmove.Stash:
			reach(from, false, "") // the stash shows what the call had made of the file by then
			reach(to, false, step.Stash)
		default:
			reach(f.advance(ctx, step.Kind, from, now, to, committed), true, step.Stash)
		}
	}
	if rest.Before != rest.After {
		parts = append(parts, rest)
	}
	return parts
}

// advance returns a file as a move leaves it. committed is set if git has the file's content from before the call.
func (f gitFile) advance(ctx context.Context, kind gitmove.Kind, from, now, to events.FileState, committed bool) events.FileState {
	end := asFile(f.change.After)
	next, conflict := f.merge(ctx, from, now, to)
	switch {
	case kind == gitmove.Unmerged && f.hasConflictMarks(ctx, end) && !f.hasConflictMarks(ctx, now):
		next = end
	case conflict == nil:
	case kind == gitmove.Checkout && committed:
		next = to
	default:
		return now
	}
	if next.Kind == end.Kind && isExecutable(next) == isExecutable(end) && next.Hash != now.Hash {
		next.Mode = end.Mode // git recreates a file, with the umask
	}
	if kind == gitmove.Checkout || next == end || f.distance(ctx, next, end) < f.distance(ctx, now, end) {
		return next
	}
	return now // the file does not look as if this move wrote it
}

func isExecutable(state events.FileState) bool { return state.Mode&0o100 != 0 }

func (f gitFile) text(ctx context.Context, state events.FileState) string {
	if state.Large {
		return ""
	}
	text, _ := f.exact(ctx, state.Hash) // what cannot be read is like no other text
	return text
}

func (f gitFile) hasConflictMarks(ctx context.Context, state events.FileState) bool {
	return strings.Contains("\n"+f.text(ctx, state), "\n<<<<<<< ")
}

// distance counts the lines that only one of two states has.
func (f gitFile) distance(ctx context.Context, a, b events.FileState) int {
	before, after := merge.Lines(f.text(ctx, a)), merge.Lines(f.text(ctx, b))
	shared := len(slices.DeleteFunc(merge.Origins(before, after), func(origin int) bool { return origin < 0 }))
	return len(before) + len(after) - 2*shared
}

// statesOf returns both sides of git's change as they would be in the working tree. The mode and line ends follow
// example.
func (f gitFile) statesOf(ctx context.Context, change gitmove.Change, example events.FileState) (from, to events.FileState, err error) {
	if example.Kind == "" {
		example = asFile(f.change.After)
	}
	if from, err = f.stateOf(change.From, example); err == nil {
		to, err = f.stateOf(change.To, example)
	}
	// Git may be set to write other line ends than it stores.
	firstLine, _, _ := strings.Cut(f.text(ctx, example), "\n")
	if strings.HasSuffix(firstLine, "\r") && !strings.ContainsAny(f.text(ctx, from)+f.text(ctx, to), "\r\x00") {
		for _, state := range [...]*events.FileState{&from, &to} {
			if state.Kind == events.RegularFile && !state.Large {
				state.Hash = f.put(strings.ReplaceAll(f.text(ctx, *state), "\n", "\r\n"))
			}
		}
	}
	return from, to, err
}

func (f gitFile) stateOf(blob gitmove.Blob, example events.FileState) (events.FileState, error) {
	state := events.FileState{Kind: events.RegularFile, Mode: 0o644}
	switch {
	case blob.ID == "":
		return events.FileState{}, nil
	case blob.Link:
		state = events.FileState{Kind: events.Symlink}
	case example.Kind == events.RegularFile && isExecutable(example) == blob.Executable:
		state.Mode = example.Mode
	case blob.Executable:
		state.Mode = 0o755
	}
	err := f.blobs.Read(blob.ID, func(content io.Reader, size int64) error {
		state.Large = size > events.MaxFileBody
		if state.Large {
			sum := sha256.New()
			_, err := io.Copy(sum, content)
			state.Hash = hex.EncodeToString(sum.Sum(nil))
			return err
		}
		text, err := io.ReadAll(content)
		state.Hash = f.put(string(text))
		return err
	})
	return state, err
}

// withGitsFolders marks as git's the folders that were created or removed with its files.
func withGitsFolders(changes []events.FileChange) []events.FileChange {
	type folder struct {
		path string
		made bool
	}
	moved := map[folder]events.FileChange{}
	for _, change := range changes {
		if (change.Git || change.Stash != "") && (change.Before.Kind == "" || change.After.Kind == "") {
			for above := path.Dir(change.Path); above != "."; above = path.Dir(above) {
				moved[folder{above, change.Before.Kind == ""}] = change
			}
		}
	}
	for i, change := range changes {
		made := change.Before.Kind == "" && isFolder(change.After)
		removed := isFolder(change.Before) && change.After.Kind == ""
		if with, ok := moved[folder{change.Path, made}]; ok && (made || removed) {
			changes[i].Git, changes[i].Stash = with.Git, with.Stash
		}
	}
	return changes
}

// snapshotGit stores the repository's HEAD, refs and index for a later fork or replay. It returns the snapshot's id,
// or "".
func (s *site) snapshotGit(r gitrepo.Repository) string {
	if files := gitmove.StateFiles(r); len(files) > 0 {
		if tree, _ := s.Pick(files); tree != nil {
			return tree.ID()
		}
	}
	return ""
}
