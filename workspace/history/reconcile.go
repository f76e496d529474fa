package history

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/merge"
)

// Conflict is a path that cannot be changed without losing someone else's work.
type Conflict struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`

	noContent bool
}

// reconciler works out how to apply changes to the current files. It writes nothing.
type reconciler struct {
	root         string
	content      *contentSource
	caseVariants map[string]int // how many of the paths differ only in letter case
	now          map[string]events.FileState
	planned      map[string]events.FileChange
	conflicts    []Conflict
}

// reconcile returns changes that start from the current files, sorted by path, and the paths that conflict.
func reconcile(ctx context.Context, root string, content *contentSource, wanted []events.FileChange) ([]events.FileChange, []Conflict) {
	r := newReconciler(root, content)
	steps := byPath(wanted)
	paths := slices.Sorted(maps.Keys(steps))
	for _, name := range paths {
		r.caseVariants[strings.ToLower(name)]++
	}
	for _, name := range paths {
		if err := r.plan(ctx, name, joined(steps[name])); err != nil {
			r.refuse(name, err)
		}
	}
	for _, name := range paths {
		r.planParents(name)
	}
	for _, name := range slices.Backward(paths) {
		r.keepUsedFolder(name)
	}
	slices.SortStableFunc(r.conflicts, func(a, b Conflict) int { return strings.Compare(a.Path, b.Path) })
	return slices.SortedFunc(maps.Values(r.planned), comparePaths), r.conflicts
}

func comparePaths(a, b events.FileChange) int { return strings.Compare(a.Path, b.Path) }

func newReconciler(root string, content *contentSource) *reconciler {
	return &reconciler{root: root, content: content, caseVariants: map[string]int{}, now: map[string]events.FileState{},
		planned: map[string]events.FileChange{}}
}

func (r *reconciler) refuse(name string, err error) {
	delete(r.planned, name)
	_, noContent := errors.AsType[noContentError](err)
	r.conflicts = append(r.conflicts, Conflict{Path: name, Reason: err.Error(), noContent: noContent})
}

func (r *reconciler) plan(ctx context.Context, name string, steps []events.FileChange) (err error) {
	if len(steps) == 0 {
		return nil
	}
	change := events.FileChange{Path: name}
	if change.Before, err = r.current(name); err != nil {
		return err
	}
	change.After = change.Before
	for _, step := range steps {
		change.After, err = r.content.merge(ctx, step.Before, change.After, step.After)
		// An ignored file that the agent created and others have changed, such as a log, is left as it is.
		if err != nil && (!step.Ignored || steps[len(steps)-1].After.Kind != "") {
			return err
		}
		change.Ignored = step.Ignored
		change.Inferred = change.Inferred || step.Inferred
	}
	if change.After == change.Before {
		return nil
	}
	r.planned[name] = change
	return r.content.check(ctx, change.After)
}

// current reads what is at a path. Nothing exists below a symlink or a file.
func (r *reconciler) current(name string) (state events.FileState, _ error) {
	if known, ok := r.now[name]; ok {
		return known, nil
	}
	info, err := workspace.Stat(r.root, name)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, workspace.ErrLink),
		err == nil && r.wrongCase(name):
		err = nil
	case err != nil:
	case info.Mode.IsDir():
		state = events.FileState{Kind: events.Folder, Mode: uint32(info.Mode.Perm())}
	case info.Mode.Type() == fs.ModeSymlink:
		var target string
		target, err = workspace.Readlink(r.root, name)
		state = events.FileState{Kind: events.Symlink, Hash: r.content.put(target)}
	case info.Size > events.MaxFileBody:
		state = events.FileState{Kind: events.RegularFile, Mode: uint32(info.Mode.Perm()), Large: true}
		state.Hash, err = workspace.Hash(r.root, name)
	default:
		var content []byte
		content, err = workspace.ReadFile(r.root, name, events.MaxFileBody)
		state = events.FileState{Kind: events.RegularFile, Mode: uint32(info.Mode.Perm()), Hash: r.content.put(string(content))}
	}
	if err != nil {
		return events.FileState{}, err
	}
	r.now[name] = state
	return state, nil
}

// wrongCase detects a file system that finds "a" when it holds only "A". Undoing a change of case would otherwise
// delete the file.
func (r *reconciler) wrongCase(name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if r.caseVariants[strings.ToLower(name)] > 1 && !slices.Contains(names(filepath.Join(r.root, path.Dir(name))), path.Base(name)) {
			return true
		}
	}
	return false
}

// planParents makes sure that the parent folders of a planned path will exist.
func (r *reconciler) planParents(name string) {
	if r.planned[name].After.Kind == "" {
		return
	}
	for above := path.Dir(name); above != "."; above = path.Dir(above) {
		now, err := r.current(above)
		change, planned := r.planned[above]
		if !planned {
			change = events.FileChange{Path: above, Before: now, After: now}
		}
		switch {
		case err == nil && change.After.Kind == events.Folder:
		case err != nil || change.After.Kind != "":
			r.refuse(name, errors.New(above+" is no longer a folder"))
			return
		case now.Kind == events.Folder:
			delete(r.planned, above)
		default:
			change.After = events.FileState{Kind: events.Folder, Mode: 0o755}
			r.planned[above] = change
		}
	}
}

// keepUsedFolder does not remove a folder that holds someone else's files.
func (r *reconciler) keepUsedFolder(name string) {
	change := r.planned[name]
	if change.Before.Kind != events.Folder || change.After.Kind == events.Folder {
		return
	}
	entries, err := os.ReadDir(filepath.Join(r.root, name))
	stays := func(entry fs.DirEntry) bool {
		inner, planned := r.planned[name+"/"+entry.Name()]
		return !planned || inner.After.Kind != ""
	}
	switch {
	case err == nil && !slices.ContainsFunc(entries, stays):
	case change.After.Kind == "":
		delete(r.planned, name)
	default:
		r.refuse(name, errors.New("it is a folder that holds other files"))
	}
}

// merge returns ours with the change from base to theirs.
func (l *contentSource) merge(ctx context.Context, base, ours, theirs events.FileState) (events.FileState, error) {
	var none events.FileState
	switch {
	case ours == base, theirs == none && ours.Kind == base.Kind && ours.Hash == base.Hash:
		return theirs, nil
	case theirs == base, theirs == ours, isFolder(theirs) && (isFolder(ours) || ours == none && isFolder(base)):
		return ours, nil
	case ours == none:
		return ours, errors.New("it has been deleted since")
	case base == none:
		return ours, errors.New("another file has been made in its place")
	case theirs == none:
		return ours, errors.New("it would be deleted, but has been changed since")
	case base.Kind != events.RegularFile || ours.Kind != base.Kind || theirs.Kind != base.Kind:
		return ours, errors.New("it has been replaced since")
	}
	merged := ours
	merged.Mode = ours.Mode&^(base.Mode^theirs.Mode) | theirs.Mode&(base.Mode^theirs.Mode)
	switch {
	case theirs.Hash == base.Hash, theirs.Hash == ours.Hash:
		return merged, nil
	case ours.Hash == base.Hash:
		merged.Hash, merged.Large = theirs.Hash, theirs.Large
		return merged, nil
	case base.Large || ours.Large || theirs.Large:
		return ours, errors.New("it has been changed since, and is too large to merge")
	}
	var texts [3]string
	for i, side := range [...]events.FileState{base, ours, theirs} {
		var err error
		if texts[i], err = l.exact(ctx, side.Hash); err != nil {
			return ours, err
		}
	}
	text, ok := merge.ThreeWay(texts[0], texts[1], texts[2])
	if !ok {
		return ours, errors.New("the same lines have been changed since")
	}
	merged.Hash, merged.Large = l.put(text), len(text) > events.MaxFileBody
	if l.isWithheld(base.Hash) || l.isWithheld(ours.Hash) || l.isWithheld(theirs.Hash) {
		l.withheld[merged.Hash] = true
	}
	return merged, nil
}
