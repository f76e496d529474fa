// Package gitmove finds out from git's reflogs what git did to a working tree between two moments. It only reads.
package gitmove

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/gitrepo"
	"github.com/kamaji/kamaji/workspace/worktree"
)

const (
	headLog  = "logs/HEAD"
	stashLog = "logs/refs/stash"
	// maxEntries bounds the lines that are read of each reflog.
	maxEntries = 1000
)

// Mark is a repository at one moment.
type Mark struct {
	Head    events.Head `json:"head,omitzero"`
	Log     int64       `json:"log,omitempty"` // the length of the log of HEAD
	Stashes []string    `json:"stashes,omitempty"`
	// Merging and Picking are commits whose changes git has written and not yet committed.
	Merging string `json:"merging,omitempty"`
	Picking string `json:"picking,omitempty"`
}

// MarkOf runs no program.
func MarkOf(r gitrepo.Repository) (m Mark) {
	if r.Own == "" {
		return m
	}
	if info, err := os.Stat(filepath.Join(r.Own, headLog)); err == nil {
		m.Log = info.Size()
	}
	for _, stash := range entriesOf(r.Common, stashLog, 0) {
		m.Stashes = append(m.Stashes, stash.to)
	}
	commitIn := func(names ...string) string {
		for _, name := range names {
			if commit := worktree.FirstLine(r.Own, name); worktree.IsCommit(commit) {
				return commit
			}
		}
		return ""
	}
	m.Head = worktree.Head(r)
	m.Merging = commitIn("MERGE_HEAD")
	m.Picking = commitIn("CHERRY_PICK_HEAD", "REBASE_HEAD")
	return m
}

// entry is a line of a log. from is empty for a branch's first commit.
type entry struct{ from, to, action string }

func entriesOf(dir, log string, offset int64) (entries []entry) {
	worktree.Lines(dir, log, offset, func(line string) bool {
		ids, message, _ := strings.Cut(line, "\t")
		if fields := strings.SplitN(ids, " ", 3); len(fields) == 3 && worktree.IsCommit(fields[1]) {
			e := entry{to: fields[1]}
			e.action, _, _ = strings.Cut(message, ":")
			if worktree.IsCommit(fields[0]) {
				e.from = fields[0]
			}
			entries = append(entries, e)
		}
		return len(entries) < maxEntries
	})
	return entries
}

// Kind tells what a move means for the files.
type Kind int

// The kinds of move.
const (
	Commit   Kind = iota // it wrote no file
	Checkout             // it wrote the files that differ
	Reset                // it may have
	Unmerged             // it may have, and may have left conflict markers
	Stash                // it took work out of the files
	Unstash              // it may have put that work back
)

// Move is a step from one git tree to another. An empty From or To is the empty tree.
type Move struct {
	Kind     Kind
	From, To string
	// Merge replaces From with the merge base of From and To.
	Merge    bool
	Backward bool // it goes from To to From
	Stash    string
}

// Between returns how HEAD moved between two marks, and the moves in order. There are none if git only made commits.
func Between(ctx context.Context, r gitrepo.Repository, before, after Mark) (events.HeadMove, []Move) {
	var log []entry
	if after.Log > before.Log {
		log = entriesOf(r.Own, headLog, before.Log)
	} else if before.Head.Branch != after.Head.Branch && after.Head.Commit != "" { // it keeps no log
		log = []entry{{from: before.Head.Commit, to: after.Head.Commit}}
	}
	head := events.HeadMove{Before: before.Head}
	if after.Head != before.Head {
		head.After = after.Head
	}
	concluded := slices.ContainsFunc(log, func(e entry) bool {
		return kindOf(e.action) == Commit || strings.HasSuffix(e.action, "(continue)")
	})
	head.Aborted = before.Merging+before.Picking != "" && after.Merging+after.Picking == "" && !concluded
	for _, e := range log {
		if e.from != e.to && len(head.Via) < maxVia {
			head.Via = append(head.Via, e.to)
		}
	}
	var pushed []push
	for _, stash := range after.Stashes {
		if !slices.Contains(before.Stashes, stash) {
			pushed = append(pushed, push{stash, gitOutput(ctx, r, "rev-parse", stash+"^1")})
		}
	}
	moves := movesOf(before, after, log, pushed)
	if !slices.ContainsFunc(moves, func(m Move) bool { return m.Kind != Commit }) {
		return head, nil
	}
	return head, moves
}

const maxVia = 20

// push is a new stash, and the commit that it was made on.
type push struct{ stash, base string }

func movesOf(before, after Mark, log []entry, pushed []push) (moves []Move) {
	for _, e := range log {
		// git stash ends with a reset to HEAD.
		if len(pushed) > 0 && e == (entry{pushed[0].base, pushed[0].base, "reset"}) {
			moves = append(moves, stashed(Stash, pushed[0].stash)...)
			pushed = pushed[1:]
		}
		if e.action == "commit (merge)" && before.Merging == "" {
			moves = append(moves, Move{Kind: Unmerged, From: e.from, To: e.to + "^2", Merge: true})
		}
		kind := kindOf(e.action)
		switch last := len(moves) - 1; {
		case e.from == e.to:
		case last >= 0 && moves[last].Kind == kind && moves[last].To == e.from:
			// A rebase leaves a commit out and then makes it again, which together is no change.
			moves[last].To = e.to
		default:
			moves = append(moves, Move{Kind: kind, From: e.from, To: e.to})
		}
	}
	for _, rest := range pushed {
		moves = append(moves, stashed(Stash, rest.stash)...)
	}
	switch {
	case after.Merging != "" && after.Merging != before.Merging:
		moves = append(moves, Move{Kind: Unmerged, From: after.Head.Commit, To: after.Merging, Merge: true})
	case after.Picking != "" && after.Picking != before.Picking:
		moves = append(moves, Move{Kind: Unmerged, From: after.Picking + "^1", To: after.Picking})
	}
	for _, stash := range slices.Backward(before.Stashes) {
		if !slices.Contains(after.Stashes, stash) {
			moves = append(moves, stashed(Unstash, stash)...)
		}
	}
	return moves
}

func kindOf(action string) Kind {
	switch verb, _, _ := strings.Cut(action, " "); verb {
	case "commit":
		return Commit
	case "checkout", "merge", "pull", "rebase", "cherry-pick", "revert", "am", "initial", "clone":
		return Checkout
	}
	return Reset
}

// stashed returns the moves of a stash's tracked files and of its untracked ones.
func stashed(kind Kind, stash string) []Move {
	return []Move{
		{Kind: kind, From: stash + "^1", To: stash, Backward: kind == Stash, Stash: stash},
		{Kind: kind, To: stash + "^3", Backward: kind == Stash, Stash: stash},
	}
}

// The files and folders that hold a repository's state, apart from its objects.
var (
	ownFiles    = []string{"HEAD", "index", headLog, "ORIG_HEAD", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD"}
	commonFiles = []string{"config", "packed-refs", stashLog}
	refFolders  = []string{"refs", "reftable"}
)

// maxRefs bounds the loose refs, since each costs time at every step.
const maxRefs = 2000

// StateNames lists those files and folders, as a repository with one working tree has them.
func StateNames() []string { return slices.Concat(ownFiles, commonFiles, refFolders) }

// StateFiles returns the path of each file that may hold some of a repository's state, by
// its name in a repository with one working tree. It returns none if there are too many.
func StateFiles(r gitrepo.Repository) map[string]string {
	if r.Own == "" {
		return nil
	}
	files := map[string]string{}
	for _, folder := range refFolders {
		_ = filepath.WalkDir(filepath.Join(r.Common, folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && !strings.HasSuffix(path, ".lock") {
				files[path[len(r.Common)+1:]] = path
			}
			if len(files) > maxRefs {
				return fs.SkipAll
			}
			return nil
		})
	}
	if len(files) > maxRefs {
		return nil
	}
	for _, name := range ownFiles {
		files[name] = filepath.Join(r.Own, name)
	}
	for _, name := range commonFiles {
		files[name] = filepath.Join(r.Common, name)
	}
	return files
}
