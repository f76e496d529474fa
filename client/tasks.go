package client

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kamaji/kamaji/internal/protocol"
	"github.com/kamaji/kamaji/ledger"
)

// TaskState is the [Summary.State] of a session.
type TaskState = ledger.State

// The states of a task.
const (
	TaskQueued      = ledger.StateQueued
	TaskWorking     = ledger.StateWorking
	TaskNeedsYou    = ledger.StateNeedsYou
	TaskReady       = ledger.StateReady
	TaskFailed      = ledger.StateFailed
	TaskInterrupted = ledger.StateInterrupted
	TaskStopped     = ledger.StateStopped
	TaskDone        = ledger.StateDone
	TaskAccepted    = ledger.StateAccepted
	TaskDiscarded   = ledger.StateDiscarded
)

// Task is a top-level session, with what its children add.
type Task struct {
	Summary
	Files     []string // changed, sorted; see [Summary.MoreFiles]
	Ahead     int      // of a queued task, how many start before it
	Questions int      // open, in the whole tree
}

// Live reports whether a process has the task.
func (t Task) Live() bool {
	return t.Status == Running || t.Status == Waiting || t.State == TaskNeedsYou
}

// TaskQuestion is a question that a live process waits for.
type TaskQuestion struct {
	Question
	Task  Summary
	Asked time.Time
}

// Board is the tasks at one moment. It is never changed.
type Board struct {
	// Tasks has those that need the user first, then the ready, working, queued and interrupted ones. The
	// finished ones follow, newest first.
	Tasks     []Task
	Questions []TaskQuestion // oldest first
	Older     int            // finished tasks that are left out
}

// Task finds a task by its id.
func (b Board) Task(id string) (Task, bool) {
	if at := slices.IndexFunc(b.Tasks, func(t Task) bool { return t.ID == id }); at >= 0 {
		return b.Tasks[at], true
	}
	return Task{}, false
}

// Count counts the listed tasks in a state.
func (b Board) Count(state TaskState) (count int) {
	for _, task := range b.Tasks {
		if task.State == state {
			count++
		}
	}
	return count
}

var boardOrder = [...]TaskState{TaskInterrupted, TaskQueued, TaskWorking, TaskReady, TaskNeedsYou} // last to first

func compareTasks(a, b Task) int {
	byState := cmp.Compare(slices.Index(boardOrder[:], b.State), slices.Index(boardOrder[:], a.State))
	if byState == 0 && a.Live() && b.Live() { // these keep their rows while they work
		return cmp.Or(cmp.Compare(a.Ahead, b.Ahead), a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID))
	}
	return cmp.Or(byState, cmp.Compare(b.Active, a.Active))
}

// TaskQuery picks the tasks of a [Board].
type TaskQuery struct {
	// Everywhere takes all workspaces and kinds, and not only this repository's conversations and workflows.
	Everywhere bool
	// Finished is how many finished or interrupted tasks to list, beside those whose work waits for review. Zero means 20.
	Finished int
}

// Tasks returns the board as it is now.
func (c *Client) Tasks(ctx context.Context, query TaskQuery) (Board, error) {
	return newTaskList(c, query).board(ctx)
}

// FollowTasks calls show with the board, now and when it may have changed, until ctx ends or the ledger fails.
// It reads the session list once, and then only new commits. It does nothing while no task is live.
func (c *Client) FollowTasks(ctx context.Context, query TaskQuery, show func(Board)) error {
	const gap = 100 * time.Millisecond // a burst of commits is shown once
	const probeEvery = time.Second     // a process that dies commits nothing
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	commits, forgotten := make(chan ledger.Commit), make(chan struct{})
	if err := protocol.Forgotten.Subscribe(ctx, c.bus, "*", func(struct{}) { send(ctx, forgotten, struct{}{}) }); err != nil {
		return err
	}
	list := newTaskList(c, query)
	shown, err := list.board(ctx)
	if err != nil {
		return err
	}
	go func(after ledger.Position) {
		stop(c.ledger.Follow(ctx, ledger.All().After(after), func(commit ledger.Commit) error {
			send(ctx, commits, commit)
			return nil
		}))
	}(list.end)
	show(shown)
	for changed := false; ; {
		var due <-chan time.Time
		if slices.ContainsFunc(shown.Tasks, Task.Live) {
			due = time.After(probeEvery)
		}
		for waiting := true; waiting; {
			relevant := false
			select {
			case commit := <-commits:
				relevant = list.add(ctx, commit)
			case <-forgotten:
				list.stale, relevant = true, true
			case <-due:
				waiting = false
			case <-ctx.Done():
				return context.Cause(ctx)
			}
			if relevant && !changed {
				changed, due = true, time.After(gap)
			}
		}
		board, err := list.board(ctx)
		if err != nil {
			return err
		}
		if changed || !slices.EqualFunc(board.Tasks, shown.Tasks, sameProbe) {
			show(board)
		}
		shown, changed = board, false
	}
}

// sameProbe compares what can change with no commit.
func sameProbe(a, b Task) bool {
	return a.ID == b.ID && a.Status == b.Status && a.State == b.State && a.InQueue == b.InQueue && a.Questions == b.Questions
}

func send[Value any](ctx context.Context, to chan<- Value, value Value) {
	select {
	case to <- value:
	case <-ctx.Done():
	}
}
