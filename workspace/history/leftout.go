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

// maxLeftOut bounds the paths that one call names as not recorded.
const maxLeftOut = 50

const (
	isOutput  = "it is installed or built, and can be made again"
	isMerging = "git has a merge or a pick under way, which its --abort gives up"
	// inStash is followed by the stash's commit.
	inStash = "it is outside the workspace, and its changes are in the stash "
)

// IsLoss reports whether an undo is incomplete without what was left out. It is not
// for commits, which git still has, nor for an ignored folder that can be made again.
func IsLoss(left events.LeftOut) bool {
	switch left.Reason {
	case snapshot.Repository.String(), isOutput, isMerging:
		return false
	case snapshot.Ignored.String():
		return !seemsMadeAgain(left.Path)
	}
	return true
}

// seemsMadeAgain goes by an ignored path alone, which tells neither its kind nor which folder a pattern names.
func seemsMadeAgain(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), func(part string) bool {
		return ignore.MadeAgain(part, true, false) || ignore.MadeAgain(part, false, false)
	})
}

// boundLeftOut keeps the losses rather than the others.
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

// withGitState brings what was left out up to date with the repository.
func withGitState(all []events.LeftOut, git gitmove.Mark, brought bool) []events.LeftOut {
	all = slices.DeleteFunc(all, func(left events.LeftOut) bool {
		stash, stashed := strings.CutPrefix(left.Reason, inStash)
		return stashed && !slices.Contains(git.Stashes, stash) || left.Path == ".git" && !IsLoss(left) // a moved HEAD is told of apart
	})
	if brought && git.Merging+git.Picking != "" {
		all = append(all, events.LeftOut{Path: ".git", Reason: isMerging})
	}
	return all
}

// leftOutOf names each path once.
func leftOutOf(records []*record) []events.LeftOut {
	var named []events.LeftOut
	seen := map[events.LeftOut]bool{}
	for _, r := range records {
		for _, left := range r.LeftOut {
			if r.undone == nil && !seen[left] {
				named, seen[left] = append(named, left), true
			}
		}
	}
	return named
}
