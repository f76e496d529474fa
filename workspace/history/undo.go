package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/internal/text"
	"github.com/kamaji/kamaji/internal/worktree"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace"
)

// The ways in which an undo or a redo changes nothing. Its report is valid with each.
var (
	ErrConflict = errors.New("nothing was changed")
	ErrInferred = errors.New("nothing was changed, since some files are only known to have changed while a command ran")
	ErrNothing  = errors.New("there is nothing to")
)

// Request asks for an undo or a redo.
type Request struct {
	Session string // a top-level one
	// From is the user's workspace. The files are changed in its working tree, or with
	// none where the session was.
	From string
	// After has an undo take back all since this event. If it is zero, the undo
	// takes back the latest turn that is not undone and may have changed something.
	After uint64
	// Spare names files and folders, absolute or relative to the session's, to leave as they are.
	Spare []string
	// TakeInferred is the user's consent to undo changes that may be their own.
	TakeInferred bool
	DryRun       bool
}

// Report is what an undo or a redo did, or would do.
type Report struct {
	// After is the event since which all is taken back. Pass it on from a dry
	// run to have that very undo made.
	After     uint64     `json:"after"`
	Prompt    string     `json:"prompt,omitempty"` // of the first turn concerned
	Workspace string     `json:"workspace"`        // to which the paths are relative
	Head      *MovedHead `json:"head,omitempty"`
	// Changes is what becomes of each file. One that is inferred is known only to
	// have changed while a command ran, so it may be the user's own work.
	Changes   []events.FileChange `json:"changes"`
	Conflicts []Conflict          `json:"conflicts,omitempty"`
	LeftOut   []events.LeftOut    `json:"left_out,omitempty"`
	// Commands counts the commands, whose effects outside the workspace and on the
	// network stay. Hosts are those that calls named.
	Commands int      `json:"commands,omitempty"`
	Hosts    []string `json:"hosts,omitempty"`

	unseen bool // commands ran, and nothing that they changed is on record
}

// Inferred returns the changes that may be the user's own.
func (r Report) Inferred() []events.FileChange {
	return slices.DeleteFunc(slices.Clone(r.Changes), func(change events.FileChange) bool { return !change.Inferred })
}

// Shortfall tells why an undo that was made may not have taken everything back.
func (r Report) Shortfall() error {
	switch at := slices.IndexFunc(r.LeftOut, IsLoss); {
	case at >= 0:
		return fmt.Errorf("the undo is incomplete, since not all was on record: look at %q", r.LeftOut[at].Path)
	case r.unseen:
		return errors.New("that turn ran commands, but no change of theirs is on record; undo again for the turn before it")
	}
	return nil
}

// Latest returns the session that a diff, an undo or a redo is for when none is named: the
// working tree's last, passing over calls by hand that changed nothing.
func (h *History) Latest(ctx context.Context, workspace string) (string, error) {
	session, found, err := h.options.Ledger.Newest(ctx, workspace, func(s ledger.Summary) bool {
		if s.Kind != events.KindTool || s.Status != ledger.Idle {
			return s.Kind != events.KindAside
		}
		t, err := h.readTimeline(ctx, s.ID)
		return err != nil || slices.ContainsFunc(t.records, (*record).changed)
	})
	if !found {
		return ledger.Last, err
	}
	return session.ID, nil
}

// Undo takes back changes of a session and its children, all or none, and keeps
// everyone else's. It is recorded, and the agent is told. A turn that a crash
// left open is ended.
func (h *History) Undo(ctx context.Context, request Request) (Report, error) {
	return h.rewind(ctx, request, "undo", (*timeline).planUndo)
}

// Redo puts back, in the same way, what the latest undo took.
func (h *History) Redo(ctx context.Context, request Request) (Report, error) {
	request.TakeInferred = true // an undo's changes are known
	return h.rewind(ctx, request, "redo", (*timeline).planRedo)
}

// rewinding is an undo or a redo, as planned from the ledger alone.
type rewinding struct {
	report  Report
	wanted  []events.FileChange
	event   func(events.FileHistory) events.Payload
	notice  string
	head    events.Head // where it was before the work
	brought bool        // git wrote files during the work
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
		report: Report{After: after, LeftOut: leftOutOf(records)}, wanted: reversed(standingIn(records)),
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
	plan.report.LeftOut = slices.DeleteFunc(plan.report.LeftOut, func(left events.LeftOut) bool { return strings.HasPrefix(left.Reason, notStored) })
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

func (h *History) rewind(ctx context.Context, request Request, verb string, planner func(*timeline, Request) (rewinding, error)) (Report, error) {
	var last uint64
	writer, err := h.options.Ledger.Claim(ctx, request.Session, request.Session, func(commit ledger.Commit) {
		for _, event := range commit.Events {
			last = event.Seq
		}
	})
	if err != nil {
		return Report{}, err
	}
	defer writer.Close()
	if last == 0 {
		return Report{}, bus.Invalid("there is no top-level session %s", request.Session)
	}
	t, err := h.readTimeline(ctx, request.Session)
	if err != nil {
		return Report{}, err
	}
	here, err := t.here(ctx, request.From)
	if err != nil {
		return Report{}, err
	}
	request.Spare = slices.Clone(request.Spare)
	for i, path := range request.Spare {
		request.Spare[i] = workspace.Rel(here, workspace.Abs(here, path))
	}
	endings, record := h.endTurns(ctx, t), h.recordWith(ctx, t, writer)
	if request.DryRun {
		record = nil
	}
	if err := h.foldUnreported(ctx, t, record); err != nil {
		return Report{}, err
	}
	plan, err := planner(t, request)
	if err != nil {
		return plan.report, err
	}
	if plan.wanted, err = spare(plan.wanted, request.Spare, verb); err != nil {
		return plan.report, err
	}
	s, err := h.lock(ctx, here)
	if err != nil {
		return plan.report, err
	}
	defer s.unlock()
	defer workspace.Lock(ctx, s.Root)()
	report, head := plan.report, worktree.Head(worktree.Find(here))
	report.Workspace, report.Head = here, movedHead(plan.head, head, plan.brought)
	if report.Changes, report.Conflicts = reconcile(ctx, s.Root, s.library(t.library), plan.wanted); len(report.Conflicts) > 0 {
		if head.Branch != "" {
			verb += " on the branch " + head.Branch
		}
		return report, fmt.Errorf("cannot %s without losing other work, so %w", verb, ErrConflict)
	}
	if request.DryRun {
		return report, nil
	}
	if !request.TakeInferred && len(report.Inferred()) > 0 {
		return report, ErrInferred
	}
	p := proof{CallRef: protocol.CallRef{Session: t.root}, After: last}
	err = s.transact(ctx, t.library, report.Changes, p, func(files events.FileHistory) error {
		ctx := context.WithoutCancel(ctx)
		s.addBodies(ctx, &files, func(hash string) bool { return t.member(t.root).bodies[hash] })
		endings[t.root] = append(endings[t.root], plan.event(files), events.AgentNotified{Reason: verb, Text: plan.notice + report.forAgent()})
		return h.recordEndings(ctx, t, writer, endings)
	})
	if err == nil {
		s.removeCopiesOf(t)
	}
	return report, err
}

// here returns the root's folder in the working tree of a workspace, or as recorded for none.
func (t *timeline) here(ctx context.Context, workspace string) (string, error) {
	root := t.member(t.root)
	if workspace == "" {
		return root.Workspace, nil
	}
	return ledger.Summary{ID: t.root, Root: t.root, Workspace: root.Workspace, Place: root.Place}.FolderIn(ctx, workspace)
}

// spare refuses a path that would spare nothing, since it is likely mistyped.
func spare(changes []events.FileChange, paths []string, verb string) ([]events.FileChange, error) {
	for _, path := range paths {
		if !slices.ContainsFunc(changes, func(change events.FileChange) bool { return within(path, change.Path) }) {
			return nil, bus.Invalid("this %s would not change %s; check the path with --dry-run", verb, path)
		}
	}
	return slices.DeleteFunc(changes, func(change events.FileChange) bool { return covered(paths, change.Path) }), nil
}

// endTurns returns, by session, the events that end the turns which a crash left
// open, and folds them in as if they were recorded.
func (h *History) endTurns(ctx context.Context, t *timeline) map[string][]events.Payload {
	endings := map[string][]events.Payload{}
	for _, m := range slices.Backward(t.order) {
		endings[m.id] = m.ending(func(call string) events.ToolFinished {
			return events.ToolFinished{
				Output:      "Kamaji stopped during this call, so its outcome is unknown. It was not run again.",
				FileHistory: h.Recover(ctx, m.Workspace, protocol.CallRef{Session: m.id, Call: call}),
			}
		})
		for _, data := range endings[m.id] {
			t.apply(events.Event{Session: m.id, Agent: m.agent, Type: data.EventType(), Data: data})
		}
	}
	return endings
}

// recordEndings commits the root's events last, as they are the proof.
func (h *History) recordEndings(ctx context.Context, t *timeline, root *ledger.Writer, endings map[string][]events.Payload) error {
	for _, m := range slices.Backward(t.order) {
		if len(endings[m.id]) == 0 {
			continue
		}
		writer := root
		if m.id != t.root {
			var err error
			if writer, err = h.options.Ledger.Claim(ctx, t.root, m.id, func(ledger.Commit) {}); err != nil {
				return err
			}
			defer writer.Close()
		}
		if err := commit(ctx, writer, m.agent, endings[m.id]); err != nil {
			return err
		}
		for _, data := range endings[m.id] {
			if result, ok := data.(events.ToolFinished); ok {
				h.Recorded(protocol.CallRef{Session: m.id, Call: result.Call})
			}
		}
	}
	return nil
}

func commit(ctx context.Context, writer *ledger.Writer, agent string, payloads []events.Payload) error {
	for _, data := range payloads {
		if _, err := writer.Stage(agent, data); err != nil {
			return err
		}
	}
	_, err := writer.Commit(ctx)
	return err
}

// Verb words what a change does to its file.
func Verb(change events.FileChange) string {
	switch {
	case change.After.Kind == "":
		return "remove"
	case change.Before.Kind == "":
		return "create"
	case change.Before.Kind == change.After.Kind && change.Before.Hash == change.After.Hash:
		return "chmod"
	}
	return "modify"
}

func (r Report) forAgent() string {
	const limit = 2000
	var done, stay []string
	for _, change := range r.Changes {
		done = append(done, Verb(change)+" "+change.Path)
	}
	for _, left := range r.LeftOut {
		stay = append(stay, left.Path)
	}
	told := " What that did: " + cmp.Or(text.Clip(strings.Join(done, ", "), limit), "nothing") + "."
	if len(stay) > 0 {
		told += " It could not restore: " + text.Clip(strings.Join(stay, ", "), limit) + "."
	}
	if r.Head != nil {
		told += " Git's HEAD was left at " + describeHead(r.Head.Now) + "."
	}
	return told + " Read a file again before you edit it."
}
