package loop

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
)

const (
	reasonUnmerged = "unmerged"
	// keepsConflicts is the first version of the loop in which work that conflicts waits for the parent.
	keepsConflicts = 2
	// maxUnmergedAnswers is how often an answer is sent back over such work.
	maxUnmergedAnswers = 2

	conflictsLength = 2000
)

// linkSettling follows the start of a call that is to settle a child's unmerged work.
func (c *Child) linkSettling(call *Call, order protocol.ManagerInput) {
	if !c.Unmerged() || c.settler != "" {
		return
	}
	c.settler = call.ID
	if order.Action == protocol.ManagerResolve {
		c.Reported, c.collector, c.Advice = false, call.ID, order.Message
		c.SentBack++
	}
}

// Unmerged reports whether the child's work waits in its copy for the parent's decision.
func (c *Child) Unmerged() bool { return len(c.conflicts) > 0 }

// Settles reports whether the call decides what becomes of its child's unmerged work.
func (c *Call) Settles() bool { return c.Child != nil && c.Child.settler == c.ID }

// noteConflicts follows the result of a call that reports on a child, or settles its work.
func (t *Turn) noteConflicts(call *Call) {
	if t.LoopVersion < keepsConflicts || !call.Collects() && !call.Settles() {
		return
	}
	child, report := call.Child, reportIn(call.Result)
	// A call that was cut off or refused has no report, and has settled nothing.
	child.settler, t.unmergedAnswers = "", 0
	if report.Name != "" || call.Result.Status == events.StatusOK {
		child.conflicts = report.Conflicts
	}
}

// holdForUnmerged returns what is due if the model has answered with a child's work unmerged.
func (s *State) holdForUnmerged() Action {
	at := slices.IndexFunc(s.Turn.Children, (*Child).Unmerged)
	if at < 0 {
		return nil
	}
	child := s.Turn.Children[at]
	problem := fmt.Sprintf("the work of %s is not merged, because of a conflict in %s", child.Name, listed(child.conflicts))
	if s.Turn.unmergedAnswers < maxUnmergedAnswers {
		return notify(reasonUnmerged, fmt.Sprintf("You are not done: %s. %s", problem, waysToSettle(child.Name)))
	}
	return s.finish(events.ReasonError, "the agent answered before it had settled a conflict")
}

// withUnmerged adds to a turn's last message the work that goes with its copies, however the turn ends.
func (s *State) withUnmerged(message string) string {
	for _, child := range s.Turn.Children {
		if child.Unmerged() {
			message += fmt.Sprintf("\nThe work of %[1]s is not merged, because of a conflict in %[2]s. `kamaji diff %[1]s` shows it, and `kamaji fork %[1]s --dir NEW` gives its files.",
				path.Join(s.Session.Name, child.Name), listed(child.conflicts))
		}
	}
	return strings.TrimPrefix(message, "\n")
}

func listed(paths []string) string { return text.Clip(strings.Join(paths, ", "), conflictsLength) }

func waysToSettle(name string) string {
	return fmt.Sprintf(`Call %s with the name %q and one of these actions:
- %s: the child redoes its changes to those files, on the workspace as it is now; a message is optional
- %s: take its other files, and drop its changes to those
- %s: drop all of its work`, protocol.ToolManager, name, protocol.ManagerResolve, protocol.ManagerMerge, protocol.ManagerDrop)
}

// SendBack words the turn of a child whose copy has been renewed. limit bounds the diff.
func SendBack(unmerged protocol.Unmerged, advice string, limit int) string {
	words := "Your work could not be merged, because others had changed the same files. Your workspace now has their changes, and yours that merge with them."
	if len(unmerged.Conflicts) > 0 {
		words += fmt.Sprintf(" These files are as the others left them: %s. Make your changes to them again, keeping theirs. Yours were:\n%s",
			listed(unmerged.Conflicts), text.Clip(unmerged.Diff, limit))
	}
	return strings.TrimSpace(words + "\nCheck the result, and report again.\n\n" + advice)
}

// PartlyMerged is the result of taking those of a child's files that merge.
func PartlyMerged(name string, merged protocol.Merged, limit int) events.ToolFinished {
	result := events.ToolFinished{Status: events.StatusOK, FileHistory: merged.FileHistory}
	if merged.Failure != "" {
		result.Status, result.Output = events.StatusError, "Nothing was merged: "+merged.Failure
		return result
	}
	taken := withChanged(nil, events.Effects{}, result)
	result.Output = "None of the files of " + name + " could be merged."
	if len(taken) > 0 {
		result.Output = fmt.Sprintf("Merged from %s: %s", name, listed(taken))
	}
	if len(merged.Conflicts) > 0 {
		result.Output += fmt.Sprintf("\nDropped: its changes to %s. They were:\n%s", listed(merged.Conflicts), text.Clip(merged.Diff, limit/2))
	}
	return result
}
