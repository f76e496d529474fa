package history

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/workspace/history/internal/snapshot"
	"github.com/kamaji/kamaji/workspace/ignore"
)

// maxLeftOut bounds the paths that one call names as not recorded.
const maxLeftOut = 50

const isOutput = "it is installed or built, and can be made again"

// IsLoss reports whether an undo is incomplete without what was left out. It is not
// for commits, which git still has, nor for an ignored folder that can be made again.
func IsLoss(left events.LeftOut) bool {
	switch left.Reason {
	case snapshot.Repository.String(), isOutput:
		return false
	case snapshot.Ignored.String():
		return !slices.ContainsFunc(strings.Split(left.Path, "/"), ignore.IsOutput)
	}
	return true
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
