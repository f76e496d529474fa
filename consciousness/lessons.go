package consciousness

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/kamaji/kamaji/bus"
	"github.com/kamaji/kamaji/consciousness/internal/mind"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
	"github.com/kamaji/kamaji/workspace/worktree"
)

// importedFlag is set once a lesson has come with an import, and so may be for any repository.
const importedFlag = "imported lessons"

// flagsOf are set before a workspace's first lesson is committed. Where none is, a
// turn starts without a look at the ledger.
func flagsOf(workspace string) []string {
	place := worktree.PlaceOf(workspace)
	flags := []string{"lessons in " + workspace}
	for _, name := range append(place.Commits[max(len(place.Commits)-1, 0):], place.Tree, place.Repository) {
		if name != "" {
			flags = append(flags, "lessons in "+name)
		}
	}
	return flags
}

func (t *tracker) expect(ctx context.Context, workspace string) (_ struct{}, err error) {
	for _, flag := range flagsOf(workspace) {
		err = cmp.Or(err, t.Ledger.Flag(ctx, flag))
	}
	return struct{}{}, err
}

func (t *tracker) recall(ctx context.Context, cue protocol.Cue) ([]protocol.Lesson, error) {
	if !slices.ContainsFunc(append(flagsOf(cue.Workspace), importedFlag), func(flag string) bool { return t.Ledger.Flagged(ctx, flag) }) {
		return nil, nil
	}
	return viewOf(ctx, t, cue.Workspace, func(state *mind.State, workspaces ...string) []protocol.Lesson {
		return state.Recall(cue, workspaces...)
	})
}

func (t *tracker) deleteLesson(ctx context.Context, name string) (protocol.Lesson, error) {
	lessons, err := view(ctx, t, func(state *mind.State) []protocol.Lesson { return state.Lessons("") })
	lessons = slices.DeleteFunc(lessons, func(l protocol.Lesson) bool { return name == "" || !strings.HasPrefix(l.ID, strings.ToLower(name)) })
	switch {
	case err != nil:
		return protocol.Lesson{}, err
	case len(lessons) == 0:
		return protocol.Lesson{}, bus.Invalid("there is no lesson %q; `kamaji consciousness lessons` lists them", name)
	case len(lessons) > 1:
		return protocol.Lesson{}, bus.Invalid("%d lessons start with %q; give more of the id", len(lessons), name)
	}
	return lessons[0], t.recordDeletion(ctx, lessons[0])
}

// recordDeletion writes an aside of its own. The session that taught the lesson may
// be running, and adding to it would make it the one that `last` names.
func (t *tracker) recordDeletion(ctx context.Context, lesson protocol.Lesson) error {
	session := uuid.NewString()
	writer, err := t.Ledger.Claim(ctx, session, session, func(ledger.Commit) {})
	if err != nil {
		return err
	}
	defer writer.Close()
	for _, data := range []events.Payload{
		events.SessionStarted{Workspace: lesson.Workspace, Kind: events.KindAside}, events.LessonDeleted{Lesson: lesson.ID},
	} {
		if _, err := writer.Stage(lesson.Agent, data); err != nil {
			return err
		}
	}
	_, err = writer.Commit(ctx)
	protocol.Stir(t.Bus)
	return err
}
