package toolworkers

import (
	"context"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

// recovery is what to do about a call that a crash cut off.
type recovery int

const (
	runAgain recovery = iota // it has no effects, or provably had none yet
	alreadyDone
	partlyDone // some files have their planned content, and the others their old content
	unknown
)

// repeatable reports whether a call can run twice.
func repeatable(kind tool.Kind, start events.ToolStarted) bool {
	quiet := kind == tool.Read || kind == tool.Self || kind == tool.Network && start.Effects.Command == ""
	return quiet && len(start.Effects.Writes)+len(start.Edits) == 0
}

// kindOf assumes the worst for a tool that no longer exists.
func (s *service) kindOf(name string) tool.Kind {
	if t, err := s.registry.find(name); err == nil {
		return t.Kind
	}
	return tool.Command
}

// recoveryOf decides from a call's start and, for an edit, each file's content hash now.
func recoveryOf(kind tool.Kind, start events.ToolStarted, now map[string]string) recovery {
	if repeatable(kind, start) {
		return runAgain
	}
	if len(start.Edits) == 0 {
		return unknown
	}
	before, after, either := true, true, true
	for _, edit := range start.Edits {
		hash, readable := now[edit.Path]
		before = before && readable && hash == edit.Before
		after = after && readable && hash == edit.After
		either = either && readable && (hash == edit.Before || hash == edit.After)
	}
	switch {
	case after:
		return alreadyDone
	case before:
		return runAgain
	case either:
		return partlyDone
	}
	return unknown
}

func hashesNow(request protocol.RunRequest, start events.ToolStarted) map[string]string {
	now := map[string]string{}
	for _, edit := range start.Edits {
		if hash, err := workspace.Hash(request.Access.Workspace, edit.Path); err == nil {
			now[edit.Path] = hash
		}
	}
	return now
}

// recoverCall decides what to do about a call that a crash cut off. It also returns the
// call's result, unless there is work left to do.
func (s *service) recoverCall(request protocol.RunRequest, approved approval) (events.ToolFinished, recovery) {
	start := approved.started
	now := hashesNow(request, start)
	decided := recoveryOf(s.kindOf(start.Tool), start, now)
	switch decided {
	case runAgain, partlyDone:
		return events.ToolFinished{}, decided
	case alreadyDone:
		const output = "The change was made. Kamaji restarted just after it, and has checked the content."
		return events.ToolFinished{Status: events.StatusOK, Seen: now, Output: output}, decided
	default:
		output := "Kamaji stopped during this call, so its outcome is unknown: it may have taken effect, in part or whole. " +
			"It was not run again. Check before you repeat it."
		if len(start.Edits) > 1 {
			output += " " + progress(start.Edits, now)
		}
		if sofar := s.spools.Read(request.Session, request.Call.ID); sofar != "" && approved.denial == nil {
			output += "\nOutput so far:\n" + text.Clip(sofar, request.OutputLimit)
		}
		return events.ToolFinished{Status: events.StatusUnknown, Output: output}, decided
	}
}

// finishPartial completes an edit of several files that a crash cut off between two
// of them. An interrupt does not stop it, since half a patch is the worst outcome.
func (s *service) finishPartial(ctx context.Context, request protocol.RunRequest, approved approval) (events.ToolFinished, error) {
	ctx = context.WithoutCancel(ctx)
	earlier := s.History.Recover(ctx, request.Access.Workspace, refOf(request.Job))
	done := s.perform(ctx, request, approved, unclaimed())
	done.files = joinHistories(earlier, done.files, approved.started.Edits)
	if done.failure != nil {
		done.result.Unknown = true
		done.result.Output = "Kamaji stopped during this call, and could not finish it. " +
			progress(approved.started.Edits, hashesNow(request, approved.started))
	} else {
		done.result.Output = "Kamaji restarted during this call, and has finished it.\n" + done.result.Output
	}
	return s.report(ctx, request, approved, done)
}

// joinHistories gives a call the changes of both its runs, so that an undo takes back
// all of them. A change that matches the plan is no longer marked as inferred.
func joinHistories(earlier, later events.FileHistory, plan []events.Edit) events.FileHistory {
	for i, change := range earlier.Changes {
		earlier.Changes[i].Inferred = !slices.ContainsFunc(plan, func(edit events.Edit) bool {
			return edit.Path == change.Path && edit.After == change.After.Hash || strings.HasPrefix(edit.Path, change.Path+"/")
		})
	}
	earlier.Changes = append(earlier.Changes, later.Changes...)
	earlier.LeftOut = append(earlier.LeftOut, later.LeftOut...)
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
