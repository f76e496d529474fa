package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
)

// rewinding is an undo or a redo, as planned from the ledger alone.
type rewinding struct {
	report  Report
	wanted  []events.FileChange
	event   func(events.FileHistory) events.Payload
	notice  string
	head    events.Head // where it was before the work
	brought bool        // git wrote files during the work
	latest  bool        // the user named no event, so it is for the latest turn
}

func (t *timeline) planUndo(request Request) (plan rewinding, _ error) {
	after := request.After
	if after > 0 && t.indexOf(t.root, after) < 0 {
		return plan, bus.Invalid("session %s has no event %d; `kamaji log` numbers them", t.root, after)
	}
	if after == 0 {
		for _, r := range t.standingAfter(0) {
			// A command may have written where nothing is seen, so an agent's is never passed over.
			if r.turn > 0 && (r.changed() || r.ranCommand() && !r.byHand) {
				after = t.events[t.turns[r.turn-1]].Seq - 1
			}
		}
	}
	records := t.standingAfter(after)
	plan = rewinding{
		report: Report{After: after, LeftOut: leftOutOf(records)}, wanted: reversed(toTakeBack(records)), latest: request.After == 0,
		notice: "The user took back changes that you made to the files. Do not make them again unless asked.",
		event: func(files events.FileHistory) events.Payload {
			return events.FilesUndone{After: after, Spared: request.Spare, FileHistory: files}
		},
	}
	changed := slices.ContainsFunc(records, (*record).changed)
	if !changed && !slices.ContainsFunc(records, func(r *record) bool { return r.ranCommand() && !r.byHand }) {
		return plan, fmt.Errorf("%w undo: no change of session %s stands", ErrNothing, t.root)
	}
	// What the ledger had no room for is either restored from the snapshots or a conflict.
	plan.report.LeftOut = slices.DeleteFunc(plan.report.LeftOut, func(left events.LeftOut) bool { return left.Kind == events.LeftOutNotStored })
	plan.report.Prompt, plan.report.unseen = records[0].request, !changed
	hosts := map[string]bool{}
	for _, event := range t.events[t.indexOf(t.root, after)+1:] {
		if start, ok := event.Data.(events.ToolStarted); ok {
			for _, host := range start.Effects.Hosts {
				hosts[host] = true
			}
		}
	}
	plan.report.Hosts = slices.Sorted(maps.Keys(hosts))
	for _, r := range records {
		if r.by.starts[r.call].Effects.Command != "" {
			plan.report.Commands++
		}
		plan.head = cmp.Or(plan.head, r.Head.Before)
		plan.brought = plan.brought || slices.ContainsFunc(r.Changes, func(change events.FileChange) bool { return change.Git })
	}
	return plan, nil
}

// toTakeBack returns the agent's changes. Where it moved HEAD and brought it back, git's are among
// them: they then come to nothing, unless uncommitted work was left behind in a commit.
func toTakeBack(records []*record) (changes []events.FileChange) {
	if !headReturns(records) {
		return standingIn(records)
	}
	for _, r := range records {
		changes = append(changes, slices.DeleteFunc(slices.Clone(r.Changes), func(change events.FileChange) bool {
			return change.Git && change.Stash != "" || r.unstashed[stashed{change.Stash, change.Path}]
		})...)
	}
	return changes
}

// headReturns reports whether some calls, and nobody else, moved HEAD away and back.
func headReturns(records []*record) bool {
	var first, now events.Head
	moved := false
	for _, r := range records {
		first = cmp.Or(first, r.Head.Before)
		if r.Head.Before == (events.Head{}) {
			continue
		}
		if r.Head.Before != cmp.Or(now, first) {
			return false
		}
		now, moved = cmp.Or(r.Head.After, r.Head.Before), moved || len(r.Head.Via) > 0
	}
	return moved && now == first
}

func (t *timeline) planRedo(Request) (plan rewinding, _ error) {
	if len(t.undos) == 0 {
		return plan, fmt.Errorf("%w redo: no undo of session %s stands", ErrNothing, t.root)
	}
	undo := t.undos[len(t.undos)-1]
	plan = rewinding{
		wanted: reversed(undo.Changes), notice: "The user put back changes of yours that they had taken back.",
		event: func(files events.FileHistory) events.Payload {
			return events.FilesRedone{Undo: undo.event.Seq, FileHistory: files}
		},
	}
	if at := slices.IndexFunc(t.records, func(r *record) bool { return r.undone == undo }); at >= 0 {
		plan.report.Prompt = t.records[at].request
	}
	return plan, nil
}
