package toolworkers

import (
	"fmt"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/toolworkers/tool"
	"github.com/kamaji/kamaji/workspace"
)

// fate is what becomes of a call that a crash cut off.
type fate int

const (
	runAgain fate = iota // it has no effects, or provably had none yet
	alreadyDone
	partlyDone // each file is as it was or as planned, and some are each
	unknown
)

// harmless reports whether a call can run twice.
func harmless(kind tool.Kind, start events.ToolStarted) bool {
	quiet := kind == tool.Read || kind == tool.Self || kind == tool.Network && start.Effects.Command == ""
	return quiet && len(start.Effects.Writes)+len(start.Edits) == 0
}

// kindOf assumes the worst of a tool that has gone.
func (s *service) kindOf(name string) tool.Kind {
	if t, err := s.registry.find(name); err == nil {
		return t.Kind
	}
	return tool.Command
}

// fateOf decides from a call's start and, for an edit, each file's content hash now.
func fateOf(kind tool.Kind, start events.ToolStarted, now map[string]string) fate {
	if len(start.Edits) == 0 {
		if harmless(kind, start) {
			return runAgain
		}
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
		if hash, err := workspace.Hash(request.Standing.Workspace, edit.Path); err == nil {
			now[edit.Path] = hash
		}
	}
	return now
}

// settle returns the fate of a call that a crash cut off and, unless there is work
// left to do, its result.
func (s *service) settle(request protocol.RunRequest, approved approval) (events.ToolFinished, fate) {
	start := approved.started
	now := hashesNow(request, start)
	switch decided := fateOf(s.kindOf(start.Tool), start, now); decided {
	case runAgain, partlyDone:
		return events.ToolFinished{}, decided
	case alreadyDone:
		return events.ToolFinished{Status: events.StatusOK, Seen: now, Output: "The change was made. Kamaji restarted just after it, and has checked the content."}, decided
	default:
		output := "Kamaji stopped during this call, so its outcome is unknown: it may have taken effect, in part or whole. " +
			"It was not run again. Check before you repeat it."
		if len(start.Edits) > 1 {
			output += " " + progress(start.Edits, now)
		}
		if sofar := s.spools.Read(request.Session, request.Call.ID); sofar != "" && approved.refusal == nil {
			output += fmt.Sprintf("\nOutput so far:\n%s", text.Clip(sofar, request.OutputLimit))
		}
		return events.ToolFinished{Status: events.StatusUnknown, Output: output}, decided
	}
}
