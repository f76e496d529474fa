package toolworkers

import (
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
)

// finishPartial completes an edit of several files that a crash cut off between two
// of them. An interrupt does not stop it, since half a patch is the worst outcome.
func (s *service) finishPartial(ctx context.Context, request protocol.RunRequest, approved approval) (events.ToolFinished, error) {
	ctx = context.WithoutCancel(ctx)
	earlier := s.History.Recover(ctx, request.Standing.Workspace, refOf(request.Job))
	done := s.perform(ctx, request, approved, unclaimed())
	done.files = joinHistories(earlier, done.files, approved.started.Edits)
	if done.failure != nil {
		done.result.Unknown = true
		done.result.Output = "Kamaji stopped during this call, and could not finish it. " + progress(approved.started.Edits, hashesNow(request, approved.started))
	} else {
		done.result.Output = "Kamaji restarted during this call, and has finished it.\n" + done.result.Output
	}
	return s.report(ctx, request, approved, done)
}

// joinHistories gives a call the changes of both its runs, so that an undo takes back
// all of them. A change that the plan foretold is no longer merely inferred.
func joinHistories(earlier, later events.FileHistory, plan []events.Edit) events.FileHistory {
	for i, change := range earlier.Changes {
		earlier.Changes[i].Inferred = !slices.ContainsFunc(plan, func(edit events.Edit) bool {
			return edit.Path == change.Path && edit.After == change.After.Hash || strings.HasPrefix(edit.Path, change.Path+"/")
		})
	}
	earlier.Changes, earlier.LeftOut = append(earlier.Changes, later.Changes...), append(earlier.LeftOut, later.LeftOut...)
	for _, body := range later.Bodies {
		if !slices.ContainsFunc(earlier.Bodies, func(held events.FileBody) bool { return held.Of == body.Of }) {
			earlier.Bodies = append(earlier.Bodies, body)
		}
	}
	earlier.Withheld = append(earlier.Withheld, later.Withheld...)
	earlier.Snapshots.After, earlier.Snapshots.GitAfter = later.Snapshots.After, later.Snapshots.GitAfter
	return earlier
}

// progress says which files of an edit have their new content.
func progress(plan []events.Edit, now map[string]string) string {
	var made, rest []string
	for _, edit := range plan {
		if hash, readable := now[edit.Path]; readable && hash == edit.After {
			made = append(made, edit.Path)
		} else {
			rest = append(rest, edit.Path)
		}
	}
	if len(made) == 0 {
		return "No file is as the call would leave it."
	}
	return "Changed as planned: " + strings.Join(made, ", ") + ". Not as planned: " + strings.Join(rest, ", ") + "."
}
