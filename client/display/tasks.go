package display

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/internal/text"
)

// StateLabel names a task's state.
func StateLabel(state client.TaskState) string {
	switch state {
	case client.TaskNeedsYou:
		return "needs you"
	case client.TaskReady:
		return "ready for review"
	}
	return string(state)
}

// StateDetail says on one clean line why a session is in its state. It is empty if there is nothing to add.
func StateDetail(s client.Summary) string {
	var detail string
	switch {
	case s.Queued:
		detail = queueDetail(s)
	case s.State == client.TaskInterrupted:
		detail = "its process ended; resume it"
	case s.State == client.TaskFailed:
		detail = s.Failure
	case s.State == client.TaskWorking:
		detail = s.Doing
	case s.NeedsWorker:
		detail = "no worker serves " + s.Workspace
	case s.State == client.TaskReady && s.Refused != nil:
		detail = RefusedNote(*s.Refused)
	}
	return text.OneLine(detail, 2*lineLength)
}

func queueDetail(s client.Summary) string {
	if s.Status == client.Interrupted {
		return "its process ended; `kamaji attach " + ShortID(s.ID) + "` restarts the queue"
	}
	detail := "next to start"
	if s.InQueue.Ahead > 0 {
		detail = Count(s.InQueue.Ahead, "task") + " to start before it"
	}
	if s.InQueue.Working > 0 {
		detail += fmt.Sprintf("; %d working", s.InQueue.Working)
	}
	if s.InQueue.Asking > 0 {
		detail += fmt.Sprintf("; %d waiting for your answer", s.InQueue.Asking)
	}
	return detail
}

// TaskDetail is [StateDetail], or what a task that needs the user asks.
func TaskDetail(board client.Board, task client.Task) string {
	at := slices.IndexFunc(board.Questions, func(q client.TaskQuestion) bool { return q.Task.ID == task.ID })
	if at < 0 {
		return StateDetail(task.Summary)
	}
	question := board.Questions[at]
	if request := question.Permission; request != nil {
		return text.OneLine("allow "+cmp.Or(request.Effects.Command, request.Title)+"?", lineLength)
	}
	return text.OneLine(question.Input.Question, lineLength)
}

// TaskFiles counts a task's changed files. It is empty for none.
func TaskFiles(task client.Task) string {
	switch {
	case task.MoreFiles:
		return "over " + Count(len(task.Files), "file")
	case len(task.Files) == 0:
		return ""
	}
	return Count(len(task.Files), "file")
}

// QuestionPlace numbers the question at an index of a queue.
func QuestionPlace(index, total int) string { return fmt.Sprintf("%d of %d", index+1, total) }

// BoardSummary counts the tasks that are not over. It is empty if there are none.
func BoardSummary(board client.Board) string {
	var parts []string
	for _, state := range []client.TaskState{client.TaskNeedsYou, client.TaskReady, client.TaskWorking, client.TaskQueued} {
		switch count := board.Count(state); {
		case count > 1 && state == client.TaskNeedsYou:
			parts = append(parts, fmt.Sprintf("%d need you", count))
		case count > 0:
			parts = append(parts, fmt.Sprintf("%d %s", count, StateLabel(state)))
		}
	}
	return strings.Join(parts, " · ")
}

// GoesOn tells a user who quits which tasks go on. It is empty if none does.
func GoesOn(board client.Board) string {
	board.Tasks = slices.DeleteFunc(slices.Clone(board.Tasks), func(t client.Task) bool { return !t.Detached || !t.Live() })
	switch len(board.Tasks) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("1 task goes on (%s). Follow it with `kamaji attach %s`.", BoardSummary(board), ShortID(board.Tasks[0].ID))
	}
	return fmt.Sprintf("%d tasks go on (%s). `kamaji sessions` lists them, and `kamaji attach ID` follows one.",
		len(board.Tasks), BoardSummary(board))
}
