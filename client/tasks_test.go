package client_test

import (
	"bytes"
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/kamaji/kamaji/client"
	"github.com/kamaji/kamaji/client/display"
	"github.com/kamaji/kamaji/events"
	"github.com/kamaji/kamaji/internal/app"
	"github.com/kamaji/kamaji/internal/kamajitest"
	"github.com/kamaji/kamaji/models/scripted"
)

type taskBoard struct {
	*kamajitest.Kamaji
	latest atomic.Pointer[client.Board]
}

func followBoard(k *kamajitest.Kamaji, query client.TaskQuery) *taskBoard {
	b := &taskBoard{Kamaji: k}
	b.latest.Store(&client.Board{Older: -1})
	go func() { _ = k.FollowTasks(k.T.Context(), query, func(board client.Board) { b.latest.Store(&board) }) }()
	return b
}

func (b *taskBoard) until(what string, holds func(client.Board) bool) (board client.Board) {
	b.T.Helper()
	kamajitest.Eventually(b.T, what, func() bool {
		board = *b.latest.Load()
		return holds(board)
	})
	return board
}

func (b *taskBoard) sees(id string, state client.TaskState) (task client.Task) {
	b.T.Helper()
	b.until("a task that is "+string(state), func(board client.Board) bool {
		task, _ = board.Task(id)
		return task.State == state
	})
	return task
}

func detach(k *kamajitest.Kamaji, prompt string) string {
	k.T.Helper()
	request := k.Request(prompt)
	_, err := k.Detach(context.Background(), request)
	kamajitest.Must(k.T, err)
	return request.Session
}

func startAsking(site *kamajitest.Site) *kamajitest.Kamaji {
	site.Flags["profile"], site.Env["KAMAJI_MAX_TASKS"] = []string{"ask"}, "2"
	script := scripted.Steps(scripted.Use("file_write", `{"file_path":"a","content":"x"}`), scripted.Say("done"))
	return site.Start(app.Services{Attended: true, Models: scripted.Model{Script: script}.Open})
}

func TestTheBoardFollowsTasksThroughTheQueueAndTheirQuestions(t *testing.T) {
	t.Parallel()
	k := startAsking(kamajitest.NewSite(t))
	first := detach(k, "first")
	b := followBoard(k, client.TaskQuery{})
	b.sees(first, client.TaskNeedsYou)
	second, third, fourth := detach(k, "second"), detach(k, "third"), detach(k, "fourth")
	board := b.until("two questions", func(board client.Board) bool { return len(board.Questions) == 2 && len(board.Tasks) == 4 })
	if board.Questions[0].Task.ID != first || board.Questions[1].Task.ID != second || board.Tasks[3].Ahead != 1 {
		t.Fatalf("the board is %+v", board)
	}
	if got := display.BoardSummary(board); got != "2 need you · 2 queued" {
		t.Errorf("the summary is %q", got)
	}

	kamajitest.Must(t, k.Rename(t.Context(), third, "while queued"))
	kamajitest.Must(t, k.Rename(t.Context(), first, "while running"))
	if taken, err := k.Steer(t.Context(), third, events.UserMessage{Text: "and this"}); !taken || err != nil {
		t.Fatalf("a queued task was not steered: %v", err)
	}
	kamajitest.Must(t, k.Stop(t.Context(), fourth))
	b.sees(fourth, client.TaskStopped)
	kamajitest.Must(t, k.Answer(t.Context(), client.Answer{CallRef: board.Questions[0].CallRef, Decision: events.Allow}))
	done := b.sees(first, client.TaskDone)
	if done.Title != "while running" || !slices.Equal(done.Files, []string{"a"}) || done.TreeSpend.Steps != 2 {
		t.Errorf("the first task is %+v", done)
	}
	b.until("the third to start", func(board client.Board) bool {
		task, _ := board.Task(third)
		return task.Title == "while queued" && task.TreeSpend.Steps > 0
	})
	if len(kamajitest.Of[events.SteeringDelivered](k.Events(third))) != 1 || len(kamajitest.Of[events.ModelReplied](k.Events(fourth))) > 0 {
		t.Error("the third task must get its message, and the fourth never start")
	}
}

func TestTheBoardNoticesADeadProcessAndARestartedQueue(t *testing.T) {
	t.Parallel()
	site := kamajitest.NewSite(t)
	watcher, doomed := startAsking(site), startAsking(site)
	b := followBoard(watcher, client.TaskQuery{})
	first, _, third := detach(doomed, "first"), detach(doomed, "second"), detach(doomed, "third")
	b.sees(first, client.TaskNeedsYou)
	doomed.Close()
	b.until("no live task", func(board client.Board) bool {
		return len(board.Tasks) == 3 && !slices.ContainsFunc(board.Tasks, client.Task.Live) && len(board.Questions) == 0
	})
	var export bytes.Buffer
	_, err := watcher.Export(t.Context(), third, &export)
	kamajitest.Must(t, err)
	elsewhere := kamajitest.NewSite(t)
	elsewhere.Workspace = site.Workspace
	importer := startAsking(elsewhere)
	_, err = importer.Import(t.Context(), &export)
	kamajitest.Must(t, err)
	if restarted, err := importer.RestartQueue(t.Context()); restarted != 0 || err != nil {
		t.Fatalf("an imported task was started: %v", err)
	}
	if restarted, err := watcher.RestartQueue(t.Context()); restarted != 1 || err != nil {
		t.Fatalf("%d were restarted: %v", restarted, err)
	}
	b.sees(third, client.TaskNeedsYou)
	b.sees(first, client.TaskInterrupted)
}

func TestTheBoardKeepsOnlyThisRepositorysLatestFinishedTasks(t *testing.T) {
	t.Parallel()
	site, elsewhere := kamajitest.NewSite(t), kamajitest.NewSite(t)
	elsewhere.Env["KAMAJI_HOME"] = site.Home
	k, other := site.Play(scripted.Say("done"), scripted.Say("again")), elsewhere.Play(scripted.Say("done"))
	oldest, _ := k.Run("oldest")
	k.Run("older")
	b := followBoard(k, client.TaskQuery{Finished: 1})
	b.until("the first board", func(board client.Board) bool { return board.Older == 1 })
	other.Run("another project")
	k.Tool("view", kamajitest.Input{"file_path": "."})
	newest, _ := k.Run("newest")
	b.sees(newest, client.TaskDone)
	again := k.Request("again")
	again.Session = oldest
	k.Do(again)
	b.sees(oldest, client.TaskDone)
	b.until("one task", func(board client.Board) bool { return len(board.Tasks) == 1 && board.Older == 2 })
	family, err := k.ToForget(t.Context(), oldest)
	kamajitest.Must(t, err)
	kamajitest.Must(t, k.Forget(t.Context(), family))
	b.sees(newest, client.TaskDone)
}
