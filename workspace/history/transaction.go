package history

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/atomicfile"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
	"github.com/kamaji/kamaji/workspace/worktree"
)

const journalFile = "journal-1.json"

// journal is on disk, with the content that it names, before the first of several
// files is changed. The changes count once their proof is on disk too. Until
// then, whoever next takes the lock rolls them back.
type journal struct {
	Workspace string              `json:"workspace"`
	Changes   []events.FileChange `json:"changes"`
	Proof     proof               `json:"proof"`
}

// proof is the note of the call that a merge is for or, with no call, an undo or
// redo in the session after the event numbered After.
type proof struct {
	protocol.CallRef
	After uint64 `json:"after,omitempty"`
}

// transact makes all of the changes, as [reconcile] gave them, or none. prove
// writes the proof, from what is to be recorded of them.
func (s *site) transact(ctx context.Context, content *library, changes []events.FileChange, p proof, prove func(events.FileHistory) error) error {
	focus := snapshot.Focus{Paths: slices.Collect(maps.Keys(byPath(changes)))}
	before, err := s.Scan(ctx, focus)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	j := journal{Workspace: s.Root, Changes: withLockedFolders(s.Root, changes), Proof: p}
	if err := s.writeJournal(ctx, content, j); err != nil {
		return err
	}
	var after *snapshot.Tree
	if err = s.write(ctx, s.Root, content, j.Changes); err == nil {
		focus.Only = true
		after, err = s.Scan(ctx, focus)
	}
	if err == nil {
		done := events.FileHistory{Changes: slices.Clone(changes), Snapshots: events.Snapshots{Before: before.ID(), After: after.ID()}}
		done.Snapshots.GitBefore = s.pickGit(worktree.Find(s.Root))
		done.Snapshots.GitAfter = done.Snapshots.GitBefore
		done.Withheld = content.withheldAmong(s.Root, changes)
		for i := range done.Changes {
			done.Changes[i].Inferred = false
		}
		err = prove(done)
	}
	if err != nil {
		if stuck := s.settleJournal(ctx); stuck != nil {
			return fmt.Errorf("%w; the files will be put back once this is mended too: %w", err, stuck)
		}
		return err
	}
	s.announce("", changes)
	_ = os.Remove(filepath.Join(s.dir, journalFile)) // one that stays has its proof
	return nil
}

func (s *site) writeJournal(ctx context.Context, content *library, j journal) error {
	for _, change := range j.Changes {
		if err := cmp.Or(s.hold(ctx, content, change.Before), s.hold(ctx, content, change.After)); err != nil {
			return fmt.Errorf("%s: %w", change.Path, err)
		}
	}
	encoded, err := json.Marshal(j)
	if err = errors.Join(err, s.Store.Sync()); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(s.dir, journalFile), encoded)
}

// hold sees that the store has the content of a state intact.
func (s *site) hold(ctx context.Context, content *library, state events.FileState) error {
	if content.streams(state) {
		return content.check(ctx, state)
	}
	if state.Hash == "" || s.Store.Check(snapshot.ParseHash(state.Hash)) == nil {
		return nil
	}
	from, err := content.open(ctx, state)
	if err != nil {
		return err
	}
	return s.keepFrom(from)
}

// withLockedFolders adds the read-only folders that hold the changes, as changes
// to themselves, so that they are opened for the while and closed again.
func withLockedFolders(root string, changes []events.FileChange) []events.FileChange {
	all, listed := slices.Clone(changes), byPath(changes)
	for _, change := range changes {
		above := path.Dir(change.Path)
		if _, seen := listed[above]; seen || above == "." {
			continue
		}
		listed[above] = nil
		if info, err := workspace.Stat(root, above); err == nil && info.Mode.IsDir() && info.Mode&ownerAll != ownerAll {
			state := events.FileState{Kind: events.Folder, Mode: uint32(info.Mode.Perm())}
			all = append(all, events.FileChange{Path: above, Before: state, After: state})
		}
	}
	slices.SortFunc(all, func(a, b events.FileChange) int { return strings.Compare(a.Path, b.Path) })
	return all
}

// settleJournal ends a transaction that failed or was cut off.
func (s *site) settleJournal(ctx context.Context) error {
	file := filepath.Join(s.dir, journalFile)
	j, err := readJournal(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w; check the workspace, then delete %s", err, file)
	}
	proved, err := s.proved(ctx, j.Proof)
	if err == nil && !proved && exists(s.Root) {
		err = s.rollBack(ctx, j.Changes)
	}
	if err != nil {
		return err
	}
	return os.Remove(file)
}

func readJournal(file string) (j journal, _ error) {
	encoded, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(encoded, &j)
	}
	return j, err
}

func (s *site) proved(ctx context.Context, p proof) (found bool, _ error) {
	if p.Call != "" {
		return s.noted(p.CallRef), nil
	}
	err := s.options.Ledger.Read(ctx, ledger.Session(p.Session), func(commit ledger.Commit) error {
		for _, event := range commit.Events {
			switch event.Data.(type) {
			case events.FilesUndone, events.FilesRedone:
				found = found || event.Seq > p.After
			}
		}
		return nil
	})
	if errors.As(err, &ledger.DamageError{}) { // it must not block the workspace for ever
		err = nil
	}
	return found, err
}

// rollBack merges, since the user may have gone on working after the crash. A
// file that does not merge stays as the user has it.
func (s *site) rollBack(ctx context.Context, changes []events.FileChange) error {
	content := s.library(nil)
	files, back, swept := newReconciler(s.Root, content), reversed(changes), map[string]bool{}
	for i, change := range back {
		if folder := path.Dir(change.Path); !swept[folder] {
			swept[folder] = true
			for _, name := range names(filepath.Join(s.Root, folder)) {
				if workspace.IsDraft(name) {
					_ = workspace.Remove(s.Root, path.Join(folder, name))
				}
			}
		}
		// A folder passes through states that are neither the old nor the new.
		if now, _ := files.current(change.Path); (isFolder(change.Before) || isFolder(change.After)) && (isFolder(now) || now.Kind == "") {
			back[i].Before = now
		}
	}
	return s.makeDo(ctx, content, back)
}

// makeDo makes those of the changes that merge, with no journal.
func (s *site) makeDo(ctx context.Context, content *library, wanted []events.FileChange) error {
	planned, _ := reconcile(ctx, s.Root, content, wanted)
	return s.write(ctx, s.Root, content, withLockedFolders(s.Root, planned))
}
