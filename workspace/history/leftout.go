package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/history/internal/gitmove"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
	"github.com/kamaji/kamaji/workspace/ignore"
)

const maxLeftOut = 50

const (
	isOutput  = "it is installed or built, and can be made again"
	isMerging = "git has a merge or a cherry-pick in progress; cancel it with --abort"
	inStash   = "it is outside the workspace, and its changes are in the stash " // followed by the commit
	notStored = "its content was not stored: "                                   // followed by the cause
)

var omissionKinds = map[snapshot.Omission]events.LeftOutKind{
	snapshot.Ignored: events.LeftOutIgnored, snapshot.Repository: events.LeftOutGit,
}

// releasedKinds classifies what earlier releases recorded, by the start of the reason. These texts must never change.
var releasedKinds = map[string]events.LeftOutKind{
	"ignored by git":                                                 events.LeftOutIgnored,
	"git's own commits and branches":                                 events.LeftOutGit,
	"it is installed or built":                                       events.LeftOutOutput,
	"git has a merge or a pick under way":                            events.LeftOutMerging,
	"it is outside the workspace, and its changes are in the stash ": events.LeftOutStashed,
	"its content was not stored: ":                                   events.LeftOutNotStored,
}

// classified fills in the kind of an entry that an earlier release recorded.
func classified(left events.LeftOut) events.LeftOut {
	for start, kind := range releasedKinds {
		if rest, found := strings.CutPrefix(left.Reason, start); found && left.Kind == "" {
			left.Kind = kind
			if kind == events.LeftOutStashed {
				left.Stash = rest
			}
		}
	}
	return left
}

// compare is [snapshot.Compare], with the kind of each path that it leaves out. A deleted repository has no kind.
func compare(before, after *snapshot.Tree) snapshot.Difference {
	difference := snapshot.Compare(before, after)
	for i, left := range difference.LeftOut {
		why := snapshot.Kept
		now := after.Find(left.Path)
		for _, entry := range [...]*snapshot.Entry{before.Find(left.Path), now} {
			if entry != nil {
				why = max(why, entry.Omitted) // any other reason outranks Ignored
			}
		}
		if why != snapshot.Repository || now != nil {
			difference.LeftOut[i].Kind = omissionKinds[why]
		}
	}
	return difference
}

// IsLoss reports whether an undo is incomplete without a left-out path. Commits and rebuildable ignored folders are no
// loss.
func IsLoss(left events.LeftOut) bool {
	switch classified(left).Kind {
	case events.LeftOutGit, events.LeftOutOutput, events.LeftOutMerging:
		return false
	case events.LeftOutIgnored:
		return !seemsRebuildable(left.Path)
	}
	return true
}

// seemsRebuildable has only the path to go by, which does not say whether a part is a file or a folder.
func seemsRebuildable(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return ignore.Rebuildable(part, true, false) || ignore.Rebuildable(part, false, false)
	})
}

// boundLeftOut truncates a list, and keeps the losses first.
func boundLeftOut(all []events.LeftOut) []events.LeftOut {
	if len(all) <= maxLeftOut {
		return all
	}
	losses := slices.DeleteFunc(slices.Clone(all), func(left events.LeftOut) bool { return !IsLoss(left) })
	if more := len(losses) - maxLeftOut; more > 0 {
		return append(losses[:maxLeftOut], events.LeftOut{Path: ".", Reason: fmt.Sprintf("%d more paths of these kinds", more)})
	}
	return append(losses, slices.DeleteFunc(all, IsLoss)...)[:maxLeftOut]
}

// withGitState updates what was left out from the repository's current state.
func withGitState(all []events.LeftOut, git gitmove.Mark, gitWrote bool) []events.LeftOut {
	all = slices.DeleteFunc(all, func(left events.LeftOut) bool {
		dropped := left.Kind == events.LeftOutStashed && !slices.Contains(git.Stashes, left.Stash)
		return dropped || left.Path == ".git" && !IsLoss(left) // a moved HEAD is reported separately
	})
	if gitWrote && git.Merging+git.Picking != "" {
		all = append(all, events.LeftOut{Path: ".git", Reason: isMerging, Kind: events.LeftOutMerging})
	}
	return all
}

// leftOutOf names each path once.
func leftOutOf(records []*record) []events.LeftOut {
	var named []events.LeftOut
	seen := map[events.LeftOut]bool{}
	for _, r := range records {
		for _, left := range r.LeftOut {
			left = classified(left)
			if r.undone == nil && !seen[left] {
				named = append(named, left)
				seen[left] = true
			}
		}
	}
	return named
}
